# Generated from packages.toml. To change it, edit that file and run:
#   @command@
name: @name@

on:
  push:
    branches: [main, master]
  pull_request:
  workflow_dispatch:

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash
    working-directory: @folder@

env:
  WHEELGRAPH_TARGET: @target@
  WHEELGRAPH_VERBOSE: "1"
  WHEELGRAPH_LOCKED: ${{ vars.WHEELGRAPH_LOCKED }}
  WHEELGRAPH_STORE: ${{ vars.WHEELGRAPH_STORE }}
  WHEELGRAPH_STORE_READONLY: ${{ github.event_name == 'pull_request' }}

jobs:
  plan:
    name: plan
    runs-on: @runner@
    timeout-minutes: 30
    permissions: &permissions
      contents: read
    outputs:
      has-work: ${{ steps.plan.outputs.has-work }}
      sessions: ${{ steps.plan.outputs.sessions }}
      left-over: ${{ steps.plan.outputs.left-over }}
      @wave-outputs@
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          fetch-depth: 0
          persist-credentials: false
      - &install
        name: Install wheelgraph
        working-directory: .
        run: |
          echo "WHEELGRAPH_CACHE=$RUNNER_TEMP/cache" >> "$GITHUB_ENV"
          if [ -f @requirements@ ]; then
            python3 -m venv "$RUNNER_TEMP/venv"
            "$RUNNER_TEMP/venv/bin/python" -m pip install --quiet -r @requirements@
            echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
          elif ! command -v wheelgraph; then
            echo "::error::Put wheelgraph's URL or path in @requirements@"
            exit 1
          fi
      - name: Skip what is unaffected or already stored
        id: plan
        env:
          # With a store, a push also makes up for earlier runs that failed.
          SINCE: ${{ github.event.pull_request.base.sha || !vars.WHEELGRAPH_STORE && github.event.before || '' }}
          @store-settings@
        run: wheelgraph workflow --plan @digest@ --since "$SINCE"

  @node-jobs@

  summary:
    name: summary
    needs:
      @all-jobs@
    # A skipped job would count as a passed check.
    if: ${{ always() }}
    runs-on: @runner@
    timeout-minutes: 30
    permissions: *permissions
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - *install
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: node-*
          merge-multiple: true
          path: ${{ runner.temp }}/nodes
      - name: Gather the summary, the report and the wheels
        env:
          @store-settings@
        run: |
          mkdir -p "$RUNNER_TEMP/nodes"
          wheelgraph cache import "$RUNNER_TEMP/nodes"
          wheelgraph report --markdown >> "$GITHUB_STEP_SUMMARY"
          wheelgraph report --output "$RUNNER_TEMP/report.html"
          wheelgraph cache wheels "$RUNNER_TEMP/wheelhouse"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheelhouse
          path: ${{ runner.temp }}/wheelhouse
          if-no-files-found: ignore
          overwrite: true
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: report
          path: ${{ runner.temp }}/report.html
          overwrite: true
      - name: Fail unless all the work passed
        env:
          FAILED: ${{ contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled') }}
          LEFT_OVER: ${{ needs.plan.outputs.left-over }}
        run: |
          if [ "$FAILED" = true ]; then
            echo "::error::A job failed, timed out or lost its runner."
            exit 1
          elif [ "$LEFT_OVER" != 0 ]; then
            echo "::error::$LEFT_OVER nodes did not fit in one run. Run again, with a shared store."
            exit 1
          fi
---
# Every node's job has these steps.
steps: &node-steps
  - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
    with:
      persist-credentials: false
  - if: ${{ env.NEEDS != '' }}
    uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
    with:
      pattern: node-@(${{ env.NEEDS }})
      merge-multiple: true
      path: ${{ runner.temp }}/needs
  @wave-guard@
  - *install
  - name: Prepare the runner
    run: |
      free=$(df --block-size=1G --output=avail "$RUNNER_TEMP" | tail -n 1)
      if [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ] && [ "$free" -le "$DISK_GB" ]; then
        sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup /opt/hostedtoolcache/CodeQL
      fi
      wheelgraph doctor --install
  - if: ${{ endsWith(env.NODE, '-build') }}
    uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
    with:
      path: ${{ runner.temp }}/cache/ccache
      key: &ccache ccache/${{ env.WHEELGRAPH_TARGET }}/${{ env.NODE }}/${{ github.run_id }}.${{ github.run_attempt }}
      restore-keys: ccache/${{ env.WHEELGRAPH_TARGET }}/${{ env.NODE }}/
  - name: Take in the needs, and remake any that the store has lost since planning
    env: &store
      @store-settings@
    run: |
      mkdir -p "$RUNNER_TEMP/needs"
      wheelgraph cache import "$RUNNER_TEMP/needs"
      wheelgraph cache missing "$NODE" | xargs --no-run-if-empty nox -s
  - name: Run the node
    env: *store
    run: nox -s "$NODE" --no-dependencies
  - name: Pack the result and the log
    if: ${{ always() }}
    env: *store
    run: wheelgraph cache export "$RUNNER_TEMP/node/$NODE" "$NODE"
  - if: ${{ always() }}
    uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
    with:
      name: node-${{ env.NODE }}
      path: ${{ runner.temp }}/node
      overwrite: true
  # After a failure too: the next try then starts from what was compiled.
  - if: ${{ always() && endsWith(env.NODE, '-build') }}
    uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
    with:
      path: ${{ runner.temp }}/cache/ccache
      key: *ccache
---
- name: Stop if a need has failed
  run: |
    for need in ${NEEDS//|/ }; do
      [ -d "$RUNNER_TEMP/needs/$need/results" ] || { echo "::error::$need did not pass"; exit 1; }
    done
---
AWS_ACCESS_KEY_ID: ${{ secrets.WHEELGRAPH_STORE_KEY_ID }}
AWS_SECRET_ACCESS_KEY: ${{ secrets.WHEELGRAPH_STORE_SECRET }}
AWS_DEFAULT_REGION: ${{ vars.WHEELGRAPH_STORE_REGION || 'us-east-1' }}
AWS_ENDPOINT_URL: ${{ vars.WHEELGRAPH_STORE_ENDPOINT }}
