# Copy to .github/workflows/. It runs one job for each waiting DB, on a self-hosted runner that has the DB's name as
# a label. It is started by hand, because those runners must not be open to PRs from forks.
name: DB verify

on: workflow_dispatch

permissions:
  contents: read

env:
  # Where to install migrator from. Pin a commit.
  MIGRATOR: git+https://github.com/YOUR-ORG/migrator@COMMIT
  WORKSPACE: projects/miopen
  STATE: projects/miopen/src/kernels/state
  # On each runner: a build of this revision, with MIOPEN_TEST_DBSYNC=ON.
  BUILD: /opt/miopen-build

jobs:
  fleet:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.fleet.outputs.matrix }}
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$MIGRATOR"
      - uses: actions/checkout@v4
      - id: fleet
        run: |
          migrate -C "$WORKSPACE" fleet --json > "$RUNNER_TEMP/fleet.json"
          echo "matrix=$(jq -c . "$RUNNER_TEMP/fleet.json")" >> "$GITHUB_OUTPUT"

  verify:
    needs: fleet
    if: ${{ fromJSON(needs.fleet.outputs.matrix).include[0] }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.fleet.outputs.matrix) }}
    runs-on: [self-hosted, "${{ matrix.runner }}"]
    env:
      DB: ${{ matrix.db }}
      NEEDS_DRIVER: ${{ matrix.needs_driver }}
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$MIGRATOR"
      - uses: actions/checkout@v4
      - name: Verify
        run: |
          tests=(--gtest "$BUILD/bin/miopen_gtest")
          if [ "$NEEDS_DRIVER" = true ]; then tests+=(--driver "$BUILD/bin/MIOpenDriver"); fi
          migrate -C "$WORKSPACE" verify --db "$DB" "${tests[@]}"
      # A run that confirms nothing leaves a receipt too.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.db }}
          path: ${{ env.STATE }}/${{ matrix.db }}

  collect:
    needs: verify
    if: ${{ !cancelled() && needs.verify.result != 'skipped' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$MIGRATOR"
      - uses: actions/checkout@v4
      # Each artifact lands in its own DB's folder, so none can collide.
      - uses: actions/download-artifact@v4
        with:
          pattern: gfx*
          path: ${{ env.STATE }}
      - name: Apply what is confirmed
        run: |
          migrate -C "$WORKSPACE" apply --all || [ "$?" -eq 3 ]
          migrate -C "$WORKSPACE" diff --format markdown >> "$GITHUB_STEP_SUMMARY"
          git add -A
          git diff --cached --binary --no-textconv > "$RUNNER_TEMP/dbs.patch"
      # `git apply dbs.patch` turns it into a PR.
      - uses: actions/upload-artifact@v4
        with:
          name: patch
          path: ${{ runner.temp }}/dbs.patch
