name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt
      - run: rustup default 1.95
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y nginx-light strace time libxml2-utils
      - run: cargo test --locked
      - if: matrix.os == 'ubuntu-24.04'
        run: |
          cargo fmt --check
          cargo clippy --locked --all-targets --all-features -- -D warnings
          scripts/check-package
