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
    container: rust:1.95-bookworm
    timeout-minutes: 60
    env:
      # The snapshots of messages and of the API are those of this version.
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v4
      - name: Install pip and micromamba, which .ci/run expects
        run: |
          apt-get update --quiet
          apt-get install --quiet --yes --no-install-recommends python3-pip bzip2
          curl --fail --silent --show-error --location https://micro.mamba.pm/api/micromamba/linux-64/latest \
            | tar --extract --bzip2 --directory /usr/local bin/micromamba
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --component rust-src,clippy,rustfmt
      - run: .ci/run

  toolchain:
    name: Rust ${{ matrix.toolchain }}
    strategy:
      fail-fast: false
      matrix:
        toolchain: ["1.95", stable, beta, nightly]
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      RUSTUP_TOOLCHAIN: ${{ matrix.toolchain }}
      CARGO_INCREMENTAL: "0"
      HIPR_TARGETS: gfx942,gfx1100,sm_70
      HIPR_TEST_TOOLCHAIN: ""
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component rust-src
      - name: Run the device tests on the CPU and at both wave sizes
        run: |
          for device in cpu sim:gfx942 sim:gfx1100; do
            HIPR_DEVICE=$device cargo test --workspace --test device
          done
      - run: cargo xtask setups
