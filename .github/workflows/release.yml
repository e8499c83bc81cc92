# A tag such as v0.1.0 builds every system's wheel and archive, and publishes them.
# A run by hand only builds.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-latest, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-latest, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: "1.100"
          manylinux: "2_28"
          args: --release --out dist
      - name: Try the wheel
        run: |
          pip install dist/*.whl
          git tpl test --template templates/comfy-pack
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "$(comfy-test --version)" = "comfy-test ${GITHUB_REF_NAME#v}"
      - name: Pack the same programs for those without Python
        env:
          NAME: jigworks-${{ matrix.target }}
        run: |
          python -m zipfile --extract dist/*.whl wheel
          mkdir archives "$NAME"
          cp -R wheel/*.data/scripts "$NAME/bin"
          cp -R wheel/*.data/data/share LICENSE README.md "$NAME"
          chmod +x "$NAME"/bin/*
          tar -czf "archives/$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: |
            dist
            archives

  publish:
    if: github.event_name == 'push'
    needs: [check, build]
    runs-on: ubuntu-latest
    environment: release
    permissions:
      contents: write
      # PyPI trusts this workflow, so there is no token to keep.
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: pipx run maturin sdist --out dist
      - uses: pypa/gh-action-pypi-publish@release/v1
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes archives/* schemas/*.json
        env:
          GH_TOKEN: ${{ github.token }}
