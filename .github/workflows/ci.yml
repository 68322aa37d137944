name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    # .ci/run installs Debian's packages as root.
    container: rust:1-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Install pip and micromamba, which .ci/run expects
        run: |
          apt-get update --quiet
          apt-get install --quiet --yes --no-install-recommends python3-pip bzip2
          curl --fail --silent --show-error --location https://micro.mamba.pm/api/micromamba/linux-64/latest \
            | tar --extract --bzip2 --directory /usr/local bin/micromamba
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
