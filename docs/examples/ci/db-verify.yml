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
  # What to check out. The files in each folder above these come too, migrate.toml among them.
  FOLDERS: |
    projects/miopen/migrations
    projects/miopen/src/kernels
  # On each runner: a build of this revision, with MIOPEN_TEST_DBSYNC=ON.
  BUILD: /opt/miopen-build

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
          migrate -C "$WORKSPACE" verify --db "$DB" "${tests[@]}"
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
    if: ${{ !cancelled() && needs.verify.result != 'skipped' }}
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
        run: |
          for archive in "$RUNNER_TEMP"/receipts/*.tar; do tar -xf "$archive"; done
          migrate -C "$WORKSPACE" apply --all || [ "$?" -eq 3 ]
          migrate -C "$WORKSPACE" diff --format markdown >> "$GITHUB_STEP_SUMMARY"
          git add -A
          git diff --cached --binary --no-textconv > "$RUNNER_TEMP/dbs.patch"
      # `git apply dbs.patch` turns it into a PR.
      - uses: actions/upload-artifact@v7
        with:
          name: patch
          path: ${{ runner.temp }}/dbs.patch
