#!/usr/bin/env bash
# Lints all the Rust for Windows, and runs its unit tests and its suite under Wine.
# Any arguments go to the tests, as a filter would.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/env
source tests/full/lib/checks.sh
source tests/full/lib/namespaces.sh
source tests/full/lib/wine.sh

programs=$VPOD_ROOT/target/windows/test-programs
if is_outside; then
    .ci/need wine jq
    .ci/windows-build --clippy
    .ci/windows-build --tests >"$programs"
fi
isolate "$@"
enter_scratch
start_wine
INSTA_WORKSPACE_ROOT=$(as_windows_path "$VPOD_ROOT")
# The two libraries for snapshots each look for their files in a variable of their own.
export INSTA_WORKSPACE_ROOT CARGO_WORKSPACE_DIR=$INSTA_WORKSPACE_ROOT

skipped=()
while IFS=: read -r name reason; do
    [[ -z $name || $name == \#* ]] && continue
    echo "skipped under Wine: $name:$reason"
    skipped+=(--skip "$name")
done <"$VPOD_ROOT/tests/full/wine/skipped.txt"

mapfile -t test_programs <"$programs"
((${#test_programs[@]} == 2)) || fail "cargo has not built both the unit tests and the suite"
failed=0
cd "$VPOD_ROOT"
for program in "${test_programs[@]}"; do
    windows "$program" "${skipped[@]}" "$@" || failed=1
done
((failed == 0)) || fail "tests have failed under Wine"
passed "the unit tests and the suite pass under Wine"
