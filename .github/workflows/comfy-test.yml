# A reusable workflow that tests a node pack. It has the permissions that its caller gives it.
# comfy-test.toml decides the lanes and what runs on them; nothing here changes that.
name: comfy-test

on:
  workflow_call:
    inputs:
      jigworks:
        description: What pip installs, such as jigworks==0.1.0
        type: string
        default: jigworks
      folder:
        description: The pack's folder in the repository
        type: string
        default: .
      name:
        description: Starts the names of the artifacts; each call in one run needs its own
        type: string
        default: comfy-test
      publish:
        description: Publish the reports to the gh-pages branch, which needs the permission to write contents
        type: boolean
        default: false

env:
  JIGWORKS: ${{ inputs.jigworks }}
  FOLDER: ${{ inputs.folder }}
  ARTIFACT: ${{ inputs.name }}
  PUBLISH: ${{ inputs.publish }}

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      lanes: ${{ steps.plan.outputs.lanes }}
      publish: ${{ env.PUBLISH }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install "$JIGWORKS"
      - id: plan
        run: |
          comfy-test plan "$FOLDER"
          lanes=$(comfy-test plan "$FOLDER" --json | jq -c '[.lanes[] | {lane, runner, flags}]')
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
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install "$JIGWORKS"
      # A runner of your own keeps them on its disk.
      - name: Restore ComfyUI and its environment
        id: restored
        if: runner.environment == 'github-hosted'
        uses: actions/cache/restore@v4
        with:
          path: |
            ~/.comfy-test/cache
            ${{ runner.tool_cache }}/uv-python
          key: ${{ env.ARTIFACT }}-${{ matrix.lane }}-
          restore-keys: ${{ env.ARTIFACT }}-${{ matrix.lane }}-
      - name: Test
        env:
          COMFY_TEST_RUN_URL: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
          UV_PYTHON_INSTALL_DIR: ${{ runner.tool_cache }}/uv-python
        run: comfy-test run "$FOLDER" ${{ matrix.flags }} --output "$RUNNER_TEMP/report" --junit "$RUNNER_TEMP/report/junit.xml"
      - name: Upload the report and JUnit
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: ${{ env.ARTIFACT }}-${{ matrix.lane }}
          path: ${{ runner.temp }}/report
      # Layers are named by their content, so a new cache is saved only when they have changed.
      - id: layers
        if: ${{ !cancelled() && runner.environment == 'github-hosted' }}
        run: |
          comfy-test cache prune --days 1
          layers=$(comfy-test cache list --json | jq -c '[.layers[] | [.id, .description]] | sort')
          digest=$(echo "$layers $(python --version)" | git hash-object --stdin)
          echo "key=$ARTIFACT-${{ matrix.lane }}-$digest" >> "$GITHUB_OUTPUT"
      - if: ${{ !cancelled() && steps.layers.outputs.key && steps.layers.outputs.key != steps.restored.outputs.cache-matched-key }}
        uses: actions/cache/save@v4
        with:
          path: |
            ~/.comfy-test/cache
            ${{ runner.tool_cache }}/uv-python
          key: ${{ steps.layers.outputs.key }}

  publish:
    needs: [plan, test]
    if: ${{ !cancelled() && needs.plan.outputs.publish == 'true' && github.event_name != 'pull_request' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install "$JIGWORKS"
      - uses: actions/download-artifact@v5
        with:
          pattern: ${{ env.ARTIFACT }}-*
          path: reports
      - run: comfy-test publish reports --repo "$GITHUB_REPOSITORY"
        env:
          GITHUB_TOKEN: ${{ github.token }}
