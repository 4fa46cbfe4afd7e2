name: CI

on:
  push:
    branches: [main]
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - name: Allow the user namespaces that bubblewrap needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Make way for the distribution's Docker, which the tests start themselves
        run: sudo apt-get remove -y docker-ce docker-ce-cli containerd.io
      - run: sudo env "PATH=$PATH" bash .ci/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m venv .venv && .venv/bin/pip install -c constraints.txt -e '.[dev]'
      - run: >-
          .venv/bin/pytest -q -n auto tests/sandbox/test_macos.py
          tests/sandbox/test_seatbelt_profile.py tests/workspace/test_conformance.py
          tests/board tests/mailbox tests/release tests/team/test_run.py
