name: tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      PIP_FIND_LINKS: https://download.pytorch.org/whl/cpu/torch/
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: bash .ci/run

  elsewhere:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {system: macos-latest, python: .venv/bin/python}
          - {system: windows-latest, python: .venv/Scripts/python.exe}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    defaults:
      run: {shell: bash}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: python start shortcut && python start shortcut --remove
      - run: ${{ matrix.python }} -m pip install -r .ci/requirements.txt
      - run: ${{ matrix.python }} tests/installs/check.py wheel
      # The other tests send POSIX signals, or need an X display or Slurm.
      - run: >-
          python start test tests/core/config tests/core/runs tests/core/training tests/core/playback
          tests/gui/test_window.py tests/gui/test_plots.py tests/gui/test_new_run.py
