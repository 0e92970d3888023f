# Add the last two steps to the job that builds MIOpen for a PR. They need no GPU, only the build and its C compiler.
name: DB forecast

on: pull_request

permissions:
  contents: read

env:
  # Where to install migrator from. Pin a commit.
  MIGRATOR: git+https://github.com/YOUR-ORG/migrator@COMMIT
  WORKSPACE: projects/miopen
  BUILD: build

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      # Your own build, with MIOPEN_TEST_DBSYNC=ON, and CK for every arch that has a DB.
      - run: cmake --build "$BUILD" --target miopen_gtest
      - run: pip install "$MIGRATOR"
      - name: Forecast
        run: migrate -C "$WORKSPACE" forecast --gtest "$BUILD/bin/miopen_gtest"
