# Copy to .github/workflows/, with db-comment.yml. It is safe for PRs from forks: it has no secrets, may only read,
# and runs none of the PR's code. It has no path filter, so that it can be a required check.
name: DB check

on: pull_request

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      # Pin a commit.
      - uses: YOUR-ORG/migrator@COMMIT
        with:
          workspace: projects/miopen
          folders: |
            projects/miopen/migrations
            projects/miopen/src/kernels
