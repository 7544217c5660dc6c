# For a self-hosted runner with an NVIDIA GPU. docs/upgrade.md says how to set one up.
name: nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Run nothing, and make the latest night the baseline
        type: boolean
        default: false

permissions:
  contents: read

concurrency: nightly # timings need the GPU to themselves

jobs:
  nightly:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v5
      - name: Install
        run: |
          python3 -m venv .venv
          .venv/bin/pip install tox
          .venv/bin/tox -e nightly --notest
          # Outside the checkout, which is cleaned before each run.
          echo "NIGHTS=$HOME/cudnn-nights" >> "$GITHUB_ENV"
      - name: Accept the latest night
        if: inputs.accept
        run: .tox/nightly/bin/cudnn-conformance accept --home "$NIGHTS"
      - name: Run the night
        id: night
        if: ${{ !inputs.accept }}
        run: |
          rm -f "$NIGHTS/latest"
          .venv/bin/tox -e nightly -- --home "$NIGHTS" --budget 120
      - name: Show the verdict
        if: ${{ !cancelled() && steps.night.outcome != 'skipped' }}
        run: cat "$NIGHTS/latest/gate.md" >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the report
        if: ${{ !cancelled() && steps.night.outcome != 'skipped' }}
        uses: actions/upload-artifact@v4
        with:
          name: cudnn-conformance
          path: |
            ${{ env.NIGHTS }}/latest/report.html
            ${{ env.NIGHTS }}/latest/gate.json
            ${{ env.NIGHTS }}/latest/junit.xml
