#!/usr/bin/env bash
# Installs the pinned packages, generates the stubs, lints, and runs the suite twice.
set -euo pipefail
cd "$(dirname "$0")/../.."

.ci/python-setup
venv=$PWD/target/python
export PATH=$venv/bin:$PATH
if [ -n "${VPOD_BIN:-}" ]; then VPOD_BIN=$(realpath "$VPOD_BIN"); fi

stubs=examples/python/generated
rm -rf "$stubs" && mkdir "$stubs"
python -m grpc_tools.protoc -I proto --python_out="$stubs" --grpc_python_out="$stubs" \
    --mypy_out="quiet:$stubs" --mypy_grpc_out="quiet:$stubs" proto/vpod/v1/*.proto

ruff check --no-cache .
ruff format --no-cache --check .
mypy --strict --cache-dir "$venv/mypy-cache" tests/consoles/console*.py tests/full/lib/delay.py
cd examples/python
mypy --cache-dir "$venv/mypy-cache"
pytest -q
pytest -q -n 2

report=$(VPOD_SEED=4000000000 pytest -q show_a_failure.py) || true
if ! grep -A3 'last events of the pods' <<<"$report" | grep -q 'pod 3: '; then
    printf '%s\n\nA failure does not show the last events.\n' "$report" >&2
    exit 1
fi
if ! grep -q 'VPOD_SEED=4000000000 ' <<<"$report"; then
    printf '%s\n\nA failure does not show the seed.\n' "$report" >&2
    exit 1
fi
