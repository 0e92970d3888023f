# Copy to .github/workflows/. It is safe for PRs from forks: it has no secrets, may only read, and runs none of
# the PR's code.
name: DB check

# A required check must run on every PR. If you make this one required, remove the filter.
on:
  pull_request:
    paths:
      - projects/miopen/migrate.toml
      - projects/miopen/allowed_signers
      - projects/miopen/migrations/**
      - projects/miopen/src/kernels/gfx*
      - projects/miopen/src/kernels/state/**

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
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      # Before the checkout, so that nothing in the PR can stand in for it.
      - run: pip install "$MIGRATOR"
      - uses: actions/checkout@v7
        with:
          # HEAD is the PR merged into its base, so HEAD^1 is the base.
          fetch-depth: 2
          persist-credentials: false
          # The files in each folder above these come too, migrate.toml among them.
          sparse-checkout: |
            projects/miopen/migrations
            projects/miopen/src/kernels
      - name: Check
        run: migrate -C "$WORKSPACE" check --base HEAD^1
      - name: Summarise the DB changes
        if: ${{ !cancelled() }}
        run: migrate -C "$WORKSPACE" diff --base HEAD^1 --format markdown >> "$GITHUB_STEP_SUMMARY"
