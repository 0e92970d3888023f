name: migrate check
description: >-
  Check what a pull request does to MIOpen's system DBs. It checks the PR out, runs none of its
  code, and needs only `contents: read`.

inputs:
  workspace:
    description: The folder that holds migrate.toml.
    default: .
  folders:
    description: >-
      The folders to check out, one a line: those of the migrations, the DBs and their state. The
      files in each folder above them come too. Default: the whole repository.
    default: ""
  strict:
    description: Set to true to fail for warnings of unfinished work, and for weakenings.
    default: "false"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.12"
        update-environment: false

    # Before the checkout, so that nothing in the PR can stand in for it.
    - name: Install migrator
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/migrator"
        "$RUNNER_TEMP/migrator/bin/pip" install -q "$GITHUB_ACTION_PATH"

    # HEAD is the PR merged into its base.
    - uses: actions/checkout@v7
      with:
        fetch-depth: 2
        persist-credentials: false
        sparse-checkout: ${{ inputs.folders }}

    - name: Find the base
      id: base
      shell: bash
      run: |
        if [ "$GITHUB_EVENT_NAME" != pull_request ]; then
          echo "::error::Run this action on the pull_request event: on any other, HEAD is not the PR."
          exit 1
        fi
        echo "commit=$(git rev-parse HEAD^1)" >> "$GITHUB_OUTPUT"

    # A sparse clone has only the files that it has checked out, and later has no token to get more.
    - uses: actions/checkout@v7
      with:
        ref: ${{ steps.base.outputs.commit }}
        persist-credentials: false
        sparse-checkout: ${{ inputs.folders }}

    - name: Check
      shell: bash
      env:
        WORKSPACE: ${{ inputs.workspace }}
        STRICT: ${{ inputs.strict }}
      run: |
        report=$RUNNER_TEMP/migrate-report.md
        trap 'cat "$report" >> "$GITHUB_STEP_SUMMARY"' EXIT
        # After bad input, this takes the place of the last push's verdict.
        printf "## MIOpen DB changes\n\n**Failed**: the check could not finish. See the job's log.\n" > "$report"
        git checkout -q --detach "$GITHUB_SHA"
        options=(--base HEAD^1 --report "$report")
        if [ "$STRICT" = true ]; then options+=(--strict); fi
        "$RUNNER_TEMP/migrator/bin/migrate" -C "$WORKSPACE" check "${options[@]}"

    # For db-comment.yml, since a fork's token cannot comment.
    - if: ${{ !cancelled() }}
      uses: actions/upload-artifact@v7
      with:
        name: migrate-report
        path: ${{ runner.temp }}/migrate-report.md
        overwrite: true
