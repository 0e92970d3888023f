# Copy to .github/workflows/. It is safe for PRs from forks: it has no secrets, may only read, and runs none of
# the PR's code.
name: DB check

on: pull_request

permissions:
  contents: read

env:
  # Where to install migrator from. Pin a commit.
  MIGRATOR: git+https://github.com/YOUR-ORG/migrator@COMMIT
  # The folder that holds migrate.toml.
  WORKSPACE: projects/miopen

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Before the checkout, so that nothing in the PR can stand in for it.
      - run: pip install "$MIGRATOR"
      - uses: actions/checkout@v4
        with:
          # HEAD is the PR merged into its base, so HEAD^1 is the base.
          fetch-depth: 2
          persist-credentials: false
      - name: Check
        run: migrate -C "$WORKSPACE" check --base HEAD^1
      - name: Summarise the DB changes
        if: ${{ !cancelled() }}
        run: migrate -C "$WORKSPACE" diff --base HEAD^1 --format markdown >> "$GITHUB_STEP_SUMMARY"
