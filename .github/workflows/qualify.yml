name: Qualify

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  qualify:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: make install
      # pytest itself, since make would hide which exit code it gave.
      - run: .venv/bin/pytest --model wd_dcn --run-dir reports/runs/ci
      - if: always()
        run: cat reports/runs/ci/summary.md >> "$GITHUB_STEP_SUMMARY"
      - name: Upload the report
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: recqual-report
          path: reports/runs/ci
          if-no-files-found: error
