# template.toml and tests/ decide what runs; nothing here changes that.
name: git tpl test

on:
  push:
    branches: [main, master]
  pull_request:
  workflow_dispatch:
    inputs:
      jigworks:
        description: What pip installs, such as jigworks==0.1.0
        default: jigworks

permissions:
  contents: read

env:
  JIGWORKS: ${{ inputs.jigworks || 'jigworks' }}
  FOLDER: .
  ARTIFACT: git-tpl

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      shards: ${{ steps.plan.outputs.shards }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # Migration cases start from older revisions.
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install "$JIGWORKS"
      - run: git tpl lint --dirty "$FOLDER"
      # One shard for every two minutes that `git tpl test --record-durations` measured.
      - id: plan
        working-directory: ${{ env.FOLDER }}
        run: |
          count=1
          if [ -f tests/__timings__/durations ]; then
            count=$(awk '!/^#/ { total += $NF } END { print int(total / 120000) + 1 }' tests/__timings__/durations)
          fi
          if [ "$count" -gt 1 ]; then
            # No shard sees the whole suite, so its coverage is checked here.
            git tpl test --skip-commands
            count=$(git tpl test --skip-commands --json | jq "[.summary.total, $count, 16] | min")
          fi
          echo "shards=$(jq -nc "[range($count) | \"\(. + 1)/$count\"]")" >> "$GITHUB_OUTPUT"

  test:
    needs: plan
    name: cases ${{ matrix.shard }}
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # Migration cases start from older revisions.
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install "$JIGWORKS"
      - name: Test
        working-directory: ${{ env.FOLDER }}
        run: git tpl test ${{ strategy.job-total > 1 && format('--shard {0}', matrix.shard) || '' }} --junit "$RUNNER_TEMP/junit.xml"
      - name: Upload JUnit
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: ${{ env.ARTIFACT }}-${{ strategy.job-index }}
          path: ${{ runner.temp }}/junit.xml
