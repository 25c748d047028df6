name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: # the last one is the default
          python-version: |
            3.8
            3.9
            3.10
            3.12
            3.13
            3.14
            3.11
      - name: Get Python 3.7, which setup-python has only for older images
        run: |
          "$CONDA/bin/conda" create --yes --quiet --prefix "$RUNNER_TEMP/3.7" \
            --override-channels --channel conda-forge python=3.7
      - name: Offer every interpreter to the tests
        run: |
          found=$(printf '%s:' "$RUNNER_TOOL_CACHE"/Python/3.*/x64/bin/python3.* "$RUNNER_TEMP/3.7/bin/python3.7")
          echo "RECRASH_TEST_PYTHONS=$found" >> "$GITHUB_ENV"
      - run: sudo apt-get update && sudo apt-get install -y gobjc libgnustep-base-dev
      - run: .ci/run
      - run: make test-oldest

  arm-linux:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: sudo apt-get update && sudo apt-get install -y gobjc libgnustep-base-dev
      - run: .ci/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make install
      - run: .venv/bin/recrash doctor
      - name: A segfault is named
        run: .venv/bin/recrash run repros/nested-tuple --results "$RUNNER_TEMP/store"
      - run: make test

  windows:
    runs-on: windows-latest
    timeout-minutes: 15
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install .
      - name: classify works, and run points to WSL
        run: |
          python -c '1 / 0' 2> crash.log || true
          recrash classify crash.log | grep ZeroDivisionError
          (recrash run -- python -V 2>&1 || true) | grep WSL
