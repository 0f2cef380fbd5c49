#!/usr/bin/env bash
# The first release's programs and C# fixture meet today's. It needs the repository's history.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/env
source tests/full/lib/checks.sh
source tests/full/lib/namespaces.sh

old=$VPOD_ROOT/target/tmp/0.1.0
if is_outside; then
    .ci/need mcs mono dotnet xbuild jq
    .ci/python-setup
    [[ -d $old ]] || git archive ad5854d --prefix "target/tmp/0.1.0/" | tar -x
    (cd "$old" && CARGO_BUILD_BUILD_DIR=$VPOD_ROOT/target cargo build --locked --quiet --bins --target-dir built)
    dotnet build --disable-build-servers --configuration Release --verbosity quiet sdk/dotnet/Vpod.Tests
fi
isolate "$@"
enter_scratch
old=$old/built/debug

mcs -r:System.Net.Http -r:System.Web.Extensions -out:Example.exe "$VPOD_ROOT"/tests/released/fixtures/csharp/*.cs
mono Example.exe
passed "the first C# fixture works with today's server"

for pair in "$old $VPOD_BIN" "$VPOD_BIN $old"; do
    read -r clients servers <<<"$pair"
    [[ -z ${server-} ]] || stop_server
    start_server server "$servers/vpod-server" --ephemeral --free-addresses --pods 3
    VPOD_SERVER=$(jq -r .listen server.json)
    export VPOD_SERVER
    "$clients/vpodctl" console configure --all
    "$clients/vpodctl" console mission --all --drive-clock
    "$clients/vpodctl" verify --all --order egg-file,run,stop --nothing-unexpected
    has "$("$clients/vpodctl" log --json)" "received Run"
    "$clients/vpodctl" lease run --count 2 -- "$clients/vpodctl" fault add refuse
done
passed "either release's vpodctl drives the other's server"

dotnet "$VPOD_ROOT/target/dotnet/bin/Vpod.Tests/release_net10.0/Vpod.Tests.dll" WithAnOldServer
for call in 'add_fault("refuse", on="run")' 'save_trace("t.zip")'; do
    exits 1 "$VPOD_ROOT/target/python/bin/python" -c "import vpod; it = vpod.connect().pod(1); it.power_on(); it.$call"
    has "$said" "0.1.0, which is too old"
done
exits 1 "$VPOD_BIN/vpodctl" fault add --pod 1 refuse --on run
has "$said" "too old"
passed "both packages and vpodctl say when a server is too old"
