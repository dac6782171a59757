name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    # The tests use Debian 12's packages, and need network namespaces and TUN.
    container:
      image: rust:1.95-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: rustup component add clippy rustfmt
      - run: .ci/run

  others:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-14, windows-2022]
    runs-on: ${{ matrix.system }}
    env:
      AWS_LC_SYS_PREBUILT_NASM: 1
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: cargo test --locked
