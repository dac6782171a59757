name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-14, windows-2022]
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    env:
      AWS_LC_SYS_PREBUILT_NASM: 1
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: rustup update stable && pip install 'maturin[zig]'
      - name: The tag is the crate's version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid | sed 's/.*[@#]//')"
      - run: release/build
      - name: The wheel gives an answer
        run: pip install dist/*.whl && certflight analyze chains/p256.pem --max-round-trips 2
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: dist/*

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          awk '/^## / { on = !seen++; next } on' CHANGELOG.md > notes.md
          (cd dist && sha256sum -- certflight-* > SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md dist/*
