#!/usr/bin/env bash
# Runs the Python package's tests on Windows' CPython, and the C# tests on Windows' .NET, under Wine.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/env
source tests/full/lib/checks.sh
source tests/full/lib/namespaces.sh
source tests/full/lib/wine.sh

runtimes=$VPOD_ROOT/target/windows-tools
site=$runtimes/site
if is_outside; then
    .ci/need wine dotnet xbuild
    .ci/python-setup
    built=$(.ci/windows-build)
    dotnet build --disable-build-servers --configuration Release --verbosity quiet sdk/dotnet/Vpod.Tests
    [[ -e $runtimes/python.exe ]] ||
        micromamba create --yes --quiet --prefix "$runtimes" --platform win-64 --channel conda-forge python=3.11 dotnet-runtime
    wheels=$VPOD_ROOT/target/tmp/windows-wheel
    rm -rf "$wheels" "$site"
    PATH=$VPOD_ROOT/target/python/bin:$PATH
    VPOD_WHEEL_PLATFORM=win_amd64 VPOD_BIN=$built \
        pip wheel --quiet --disable-pip-version-check --no-build-isolation --no-deps --wheel-dir "$wheels" sdk/python
    # pip would leave out what only Windows needs, such as colorama.
    pip install --quiet --disable-pip-version-check --target "$site" --platform win_amd64 --python-version 3.11 \
        --only-binary=:all: --constraint .ci/requirements.txt \
        "$wheels"/*.whl colorama freezegun pytest-rerunfailures pytest-xdist
    set -- "$built" "$@"
fi
isolate "$@"
enter_scratch
start_wine
root=$VPOD_ROOT
VPOD_BIN=$(as_windows_path "$1")
VPOD_HOME=$(as_windows_path "$VPOD_HOME")
VPOD_ROOT=$(as_windows_path "$root")
export VPOD_ROOT

tests=("$runtimes/dotnet/dotnet.exe" "$VPOD_ROOT\\target\\dotnet\\bin\\Vpod.Tests\\release_net10.0\\Vpod.Tests.dll")
windows "${tests[@]}"
echo 'setup = ["fault add --pod 2 refuse"]' >scenario.toml
windows "$1/vpodctl.exe" run --scenario scenario.toml -- "$(as_windows_path "${tests[0]}")" "${tests[1]}" UnderRun
passed "the C# tests pass on Windows' .NET"

cd "$root"
# The tests make their certificates with the openssl that comes with this Python.
export WINEPATH
WINEPATH=$(as_windows_path "$runtimes/Library/bin")
OPENSSL_CONF=NUL PYTHONPATH=$(as_windows_path "$site") windows "$runtimes/python.exe" \
    -m pytest -q -rs -n 2 -c sdk/python/pytest.ini --rootdir . sdk/python/tests examples/python "${@:2}"
passed "the Python package's tests pass on Windows' CPython"
