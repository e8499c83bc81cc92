name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.100"

jobs:
  check:
    runs-on: ubuntu-latest
    env:
      # With a source, .ci/run runs the live tier too.
      COMFY_TEST_COMFYUI_SOURCE: https://github.com/Comfy-Org/ComfyUI
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: Swatinem/rust-cache@v2
      - uses: actions/cache@v4
        with:
          path: ~/.comfy-test/cache
          key: layers-${{ hashFiles('crates/comfy/src/environment/**') }}
      - run: .ci/run

  workflows:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: >-
          docker run --rm --volume "$PWD:/repository" --workdir /repository rhysd/actionlint:1.7.12
          .github/workflows/*.yml templates/*/template/.github/workflows/*.yml

  # Both commands build, and do a first job, on the other two systems.
  platforms:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-latest, windows-latest]
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: Swatinem/rust-cache@v2
      - run: cargo install --locked --debug --path .
      - run: git tpl test --template templates/comfy-pack
