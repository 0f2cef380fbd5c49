#!/usr/bin/env bash
# The sample console flies, provisions and installs through the sample adapter, under Mono and .NET.
set -euo pipefail
# shellcheck source=.ci/env
source "$(dirname "$0")/../../.ci/env"
# shellcheck source=tests/full/lib/checks.sh
source "$VPOD_ROOT/tests/full/lib/checks.sh"
# shellcheck source=tests/full/lib/namespaces.sh
source "$VPOD_ROOT/tests/full/lib/namespaces.sh"

if is_outside; then
    "$VPOD_ROOT/.ci/need" dotnet xbuild mono jq zip
    solution=$VPOD_ROOT/examples/adapter/Sample.slnx
    dotnet build --disable-build-servers --configuration Release --verbosity quiet "$solution"
    dotnet format --verify-no-changes --no-restore "$solution"
fi
isolate "$@"
(($(cat "$VPOD_ROOT"/examples/adapter/Sample.Adapter/*.cs | wc -l) <= 200)) || fail "the adapter has over 200 lines"

enter_scratch
mkdir Sample
head -c 3000000 /dev/urandom >Sample/game.exe
zip -qr sample.zip Sample
ctl() { "$VPOD_BIN/vpodctl" --server "$(jq -r .listen server.json)" "$@"; }
console() { "$runtime" "$built/Sample.Console/release_$framework/Sample.Console.$extension" "$@"; }
is_back() { [[ $(ctl log --pod 1) == *"the adapter is back"* ]]; }
adapter_process() { pgrep --parent "$(pgrep --parent "$server")"; }
has_ended() { ! kill -0 "$1" 2>/dev/null; }

built=$VPOD_ROOT/target/dotnet/bin
for target in "mono net48 exe" "dotnet net10.0 dll"; do
    read -r runtime framework extension <<<"$target"
    start_server server "$VPOD_BIN/vpod-server" --pods 64 --ephemeral --free-addresses --speed 20 --data-dir "$runtime" \
        --adapter "$runtime '$built/Sample.Adapter/release_$framework/Sample.Adapter.$extension'"
    mapfile -t pods < <(jq -r '.pods[].address' server.json)

    console mission "${pods[@]}" --timeout 60
    ctl verify --all --order egg-file,run,stop --nothing-unexpected
    ctl restore --all
    ctl fault add --pod 1 delay-egg-ack --delay 2s
    ctl fault add --pod 2 slice --bytes 3
    console mission "${pods[@]:0:2}" --timeout 60
    ctl restore --all
    ctl fault add --pod 3 hang --in loading-mission
    exits 1 console mission "${pods[2]}" --timeout 3
    has "$said" LoadingMission
    passed "$runtime: 64 pods fly at once, and faults act"

    passphrase=$(ctl status --pod 1 --json | jq -r '.. | .passphrase? // empty')
    exits 1 console provision "${pods[0]}" WRONG key.txt
    console provision "${pods[0]}" "$passphrase" key.txt --timeout 60
    console install "${pods[0]}" key.txt sample.zip --timeout 60
    cmp Sample/game.exe "$runtime/pods/1/Games/Sample/game.exe"
    ctl fault add --pod 1 fail-install --at 70 --times 1
    exits 1 console install "${pods[0]}" key.txt sample.zip --timeout 60
    has "$said" "an injected fault"
    console manage "${pods[0]}" key.txt --timeout 60
    ctl verify --pod 1 --order InstallApp,LaunchApp,SetVolume,UninstallApp,Shutdown
    ctl verify --pod 1 --text booting
    passed "$runtime: a pod is provisioned, installed and managed"

    kill -9 "$(adapter_process)"
    eventually is_back
    console mission "${pods[3]}" --timeout 60
    adapter=$(adapter_process)
    kill -9 "$server"
    wait "$server" 2>/dev/null || true
    eventually has_ended "$adapter"
    passed "$runtime: the adapter is started again, and ends with its server"
done
