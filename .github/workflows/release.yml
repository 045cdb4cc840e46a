name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  digests:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Refuse built-in digests that are behind upstream
        run: |
          scripts/refresh-built-in
          git diff --exit-code --stat

  build:
    needs: digests
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu, name: linux-amd64 }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, name: linux-arm64 }
          - { os: macos-latest, target: x86_64-apple-darwin, name: darwin-amd64 }
          - { os: macos-latest, target: aarch64-apple-darwin, name: darwin-arm64 }
          - { os: windows-latest, target: x86_64-pc-windows-msvc, name: windows-amd64, suffix: .exe }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
      SUFFIX: ${{ matrix.suffix }}
      RESULT: dist/kubesum-${{ matrix.name }}${{ matrix.suffix }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET" && rustup default 1.95 && mkdir dist
      - if: runner.os == 'Linux'
        run: |
          binary=$(scripts/build-static "$TARGET")
          sudo unshare --net scripts/check-static "$binary"
          cp "$binary" "$RESULT"
      - if: runner.os != 'Linux'
        run: |
          cargo build --locked --release --target "$TARGET"
          cp "target/$TARGET/release/kubesum$SUFFIX" "$RESULT"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha512sum kubesum-* > SHA512SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag kubesum-* SHA512SUMS
