# Copy to .github/workflows/. Each night it tests every DB, on a self-hosted runner that has the DB's name as a label.
# It then applies what was confirmed, runs the full check, and opens or updates one PR. No PR can start it, and those
# runners must not be open to any workflow that a PR can start.
name: DB verify

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

concurrency: db-verify

permissions:
  contents: read

env:
  # Where to install migrator from. Pin a commit.
  MIGRATOR: git+https://github.com/YOUR-ORG/migrator@COMMIT
  WORKSPACE: projects/miopen
  STATE: projects/miopen/src/kernels/state
  # What to check out. The files in each folder above these come too, migrate.toml among them.
  FOLDERS: |
    projects/miopen/migrations
    projects/miopen/src/kernels
  # On each runner: a build of this revision, with MIOPEN_TEST_DBSYNC=ON.
  BUILD: /opt/miopen-build
  # The DBs that have a runner, as in "--arch gfx942 --db gfx950100". A job with none would hold up the PR for a day.
  DBS: --all

jobs:
  fleet:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.fleet.outputs.matrix }}
    steps:
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install "$MIGRATOR"
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          sparse-checkout: ${{ env.FOLDERS }}
      - name: List the DBs
        id: fleet
        run: |
          read -ra dbs <<< "$DBS"
          migrate -C "$WORKSPACE" fleet --nightly "${dbs[@]}" --json > "$RUNNER_TEMP/fleet.json"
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
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install "$MIGRATOR"
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          sparse-checkout: ${{ env.FOLDERS }}
      - name: Verify
        run: |
          tests=(--gtest "$BUILD/bin/miopen_gtest")
          if [ "$NEEDS_DRIVER" = true ]; then tests+=(--driver "$BUILD/bin/MIOpenDriver"); fi
          migrate -C "$WORKSPACE" verify --db "$DB" --strict "${tests[@]}"
      # A run that confirms nothing leaves a receipt too.
      - name: Pack the new receipts
        if: ${{ !cancelled() }}
        run: git ls-files -z --others "$STATE" | tar --null -T - -cf "$RUNNER_TEMP/$DB.tar"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.db }}
          path: ${{ runner.temp }}/${{ matrix.db }}.tar

  collect:
    needs: verify
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install "$MIGRATOR"
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          sparse-checkout: ${{ env.FOLDERS }}
      # The action gives a lone artifact no folder of its own, so each archive holds its paths.
      - uses: actions/download-artifact@v8
        with:
          pattern: gfx*
          merge-multiple: true
          path: ${{ runner.temp }}/receipts
      - name: Apply what is confirmed
        id: apply
        run: |
          shopt -s nullglob
          for archive in "$RUNNER_TEMP"/receipts/*.tar; do tar -xf "$archive"; done
          migrate -C "$WORKSPACE" apply --all || [ "$?" -eq 3 ]
          migrate -C "$WORKSPACE" diff --format markdown > "$RUNNER_TEMP/description.md"
      - name: Check everything
        run: migrate -C "$WORKSPACE" check --report "$GITHUB_STEP_SUMMARY"
      # A DB that is overdue fails the check, and must not keep the others' work from landing.
      - if: ${{ !cancelled() && steps.apply.outcome == 'success' }}
        uses: peter-evans/create-pull-request@v8
        with:
          # A token that can write contents and PRs. A PR from the workflow's own token would start no checks.
          token: ${{ secrets.DB_BOT_TOKEN }}
          branch: migrate/nightly
          delete-branch: true
          title: Apply what the nightly DB test confirmed
          commit-message: Apply what the nightly DB test confirmed
          body-path: ${{ runner.temp }}/description.md
