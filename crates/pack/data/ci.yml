# comfy-test.toml decides the lanes and what runs on them; nothing here changes that.
name: comfy-test

on:
  push:
    branches: [main, master]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      lanes: ${{ steps.plan.outputs.lanes }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install jigworks
      - id: plan
        shell: bash
        run: |
          lanes=$(comfy-test plan --json | jq -c '[.lanes[] | {lane, runner, flags}]')
          echo "lanes=$lanes" >> "$GITHUB_OUTPUT"

  test:
    needs: plan
    name: ${{ matrix.lane }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.lanes) }}
    # A lane that no hosted runner can serve waits for a self-hosted one labelled with its id.
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install jigworks
      - run: comfy-test run ${{ matrix.flags }} --output "${{ runner.temp }}/comfy-test"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: comfy-test-${{ matrix.lane }}
          path: ${{ runner.temp }}/comfy-test
