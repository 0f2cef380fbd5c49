name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup default 1.95
      - run: rustup component add clippy
      - uses: Swatinem/rust-cache@v2
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: cargo test --locked

  windows:
    runs-on: windows-2025
    timeout-minutes: 60
    env:
      VPOD_BIN: ${{ github.workspace }}\target\debug
      VPOD_HOME: ${{ github.workspace }}\target\home
      VPOD_ROOT: ${{ github.workspace }}
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup default 1.95
      - run: rustup component add clippy
      - uses: Swatinem/rust-cache@v2
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-dotnet@v5
        with:
          dotnet-version: "10.0"
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: cargo test --locked
      - run: pip install -r .ci/requirements.txt
      - run: pip install --no-build-isolation --no-deps --editable sdk/python
      - run: pytest -q -rs -n 2 -c sdk/python/pytest.ini --rootdir . sdk/python/tests examples/python
      - run: dotnet build --configuration Release sdk/dotnet/Vpod.Tests
      - name: The C# tests on .NET
        working-directory: target/dotnet/bin/Vpod.Tests/release_net10.0
        run: dotnet Vpod.Tests.dll
      - name: The C# tests on .NET Framework
        working-directory: target/dotnet/bin/Vpod.Tests/release_net48
        run: .\Vpod.Tests.exe

  full:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    # The scripts install Debian's packages, and make namespaces.
    container:
      image: rust:1.95-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0
      - run: git config --global --add safe.directory '*'
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: rustup component add clippy rustfmt
      - run: apt-get update && apt-get install -y --no-install-recommends python3-pip python3-venv
      - uses: Swatinem/rust-cache@v2
      - run: .ci/run
      - run: .ci/full
