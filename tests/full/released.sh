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

start_server server "$VPOD_BIN/vpod-server" --ephemeral --free-addresses --pods 3
VPOD_SERVER=$(jq -r .listen server.json)
export VPOD_SERVER
"$old/vpodctl" console configure --all
"$old/vpodctl" console mission --all --drive-clock
"$old/vpodctl" verify --all --order egg-file,run,stop --nothing-unexpected
has "$("$old/vpodctl" log --json)" "received Run"
"$old/vpodctl" lease run --count 2 -- "$old/vpodctl" fault add refuse
stop_server
passed "the first vpodctl drives today's server"

start_server server "$old/vpod-server" --ephemeral --free-addresses --pods 3
VPOD_SERVER=$(jq -r .listen server.json)
dotnet "$VPOD_ROOT/target/dotnet/bin/Vpod.Tests/release_net10.0/Vpod.Tests.dll" WithAnOldServer
exits 1 "$VPOD_ROOT/target/python/bin/python" -c "import vpod; vpod.connect()"
has "$said" "0.1.0, which is too old"
exits 1 "$VPOD_BIN/vpodctl" power-off --pod 1
has "$said" "0.1.0, which is too old"
"$old/vpodctl" wait --pod 1 --power on --within 1s
passed "both packages and vpodctl refuse a server that is too old, and change nothing"
