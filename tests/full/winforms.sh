#!/usr/bin/env bash
# Explores a WinForms console that stays open, under Mono and behind the sample adapter.
set -euo pipefail
# shellcheck source=.ci/env
source "$(dirname "$0")/../../.ci/env"
# shellcheck source=tests/full/lib/checks.sh
source "$VPOD_ROOT/tests/full/lib/checks.sh"
# shellcheck source=tests/full/lib/namespaces.sh
source "$VPOD_ROOT/tests/full/lib/namespaces.sh"

console=$VPOD_ROOT/tests/consoles/winforms
if is_outside; then
    "$VPOD_ROOT/.ci/need" dotnet xbuild mono jq Xvfb xdotool
    for project in "$VPOD_ROOT/examples/adapter/Sample.Adapter" "$console"; do
        dotnet build --disable-build-servers --configuration Release --framework net48 --verbosity quiet "$project"
    done
    dotnet format --verify-no-changes --no-restore "$console"
fi
isolate "$@"

enter_scratch
adapter=$VPOD_ROOT/target/dotnet/bin/Sample.Adapter/release_net48/Sample.Adapter.exe
echo "adapter = \"mono '$adapter'\"" >adapter.toml
pods=(--pods 3 --speed 50 --config adapter.toml --scenario "$console/keys.toml")

# Explore ignores the buttons' exit code, so this shows first that they fly a mission.
# shellcheck disable=SC2016
exits 0 "$VPOD_BIN/vpodctl" run "${pods[@]}" -- sh -c \
    '"$0/start.sh" & "$0/press.sh" && "$VPOD_BIN/vpodctl" verify --all --flew 1 --rule all --nothing-unexpected' "$console"
passed "the buttons fly a mission"

# Leaves explore's output in NAME/report and NAME/explore.log.
explore() { # NAME CODE CONSOLE_ARGUMENTS [FLAG...]
    local code=0
    mkdir "$1"
    "$VPOD_BIN/vpodctl" explore "${pods[@]}" --within 15s --jobs 3 --out "$1/out" \
        --console "'$console/start.sh' $3" --only power-off --only hang --depth 1 "${@:4}" \
        -- "$console/press.sh" </dev/null >"$1/report" 2>"$1/explore.log" || code=$?
    ((code == $2)) || fail "$1: explore gave $code and not $2: $(<"$1/report")"
}

finds() { # BUG START_OF_ID
    explore "$1" 3 "--bug $1" --fail-fast --json
    jq --exit-status --slurp --arg start "$2" 'any(.[].findings[]?; .id | startswith($start))' "$1/report" >/dev/null ||
        fail "$1: no finding is $2: $(<"$1/report")"
    passed "$1 is found as $2"
}

explore correct 0 ""
passed "the correct console gets no finding"
finds never-reconnects-launcher stops-polling-the-launcher
finds early-run launch-barrier
