#!/usr/bin/env bash
# Lints the C# package, and tests it under Mono and .NET.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/env
source tests/full/lib/checks.sh
source tests/full/lib/namespaces.sh

if is_outside; then
    .ci/need dotnet xbuild mono openssl jq curl
    dotnet build --disable-build-servers --configuration Release --verbosity quiet sdk/dotnet/Vpod.slnx
    dotnet format --verify-no-changes --no-restore sdk/dotnet/Vpod.slnx
    dotnet format whitespace --verify-no-changes --folder examples/csharp
fi
isolate "$@"
enter_scratch
PATH=$VPOD_BIN:$PATH
export VPOD_ROOT

vpod-server --make-token lab.token
for name in server client; do
    openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=$name -keyout $name.key -out $name.pem \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE 2>openssl.log
done
# The mount is outside the scratch folder, which could not be removed otherwise.
mkdir /run/full
mount -t tmpfs -o size=4k tmpfs /run/full
ln -s /run/full full
printf old >full/trace.zip
mkdir full/tmp
start_bay2() { # FLAGS
    start_server bay2 vpod-server --ephemeral --free-addresses --pods 3 --token-file lab.token \
        --tls-cert server.pem --tls-key server.key "$@"
    cat >lab.toml <<END
servers.bay1.address = $(jq .listen bay1.json)
[servers.bay2]
address = $(jq .listen bay2.json)
token-file = "lab.token"
ca = "server.pem"
END
}
echo 'setup = ["fault add --pod 2 refuse"]' >scenario.toml
is_gone() { ! curl --silent --noproxy '*' "http://$1/" >/dev/null; }

for target in "mono net48 exe" "dotnet net10.0 dll"; do
    read -r runtime framework extension <<<"$target"
    tests=("$runtime" "$VPOD_ROOT/target/dotnet/bin/Vpod.Tests/release_$framework/Vpod.Tests.$extension")
    start_server bay1 vpod-server --isolated --pods 2
    bay1=$server
    if [[ $runtime == mono ]]; then
        # Mono sends no client certificate.
        start_bay2
    else
        start_bay2 --tls-client-ca client.pem
        printf 'client-cert = "client.pem"\nclient-key = "client.key"\n' >>lab.toml
        vpodctl --lab lab.toml lease run --pod bay2/1 -- env VPOD_CLIENT_CERT= "${tests[@]}" WithACertificateObject
    fi
    "${tests[@]}"
    for name in $("${tests[@]}" --needing-setup); do
        grep -qw "$name" "$VPOD_ROOT"/tests/full/*.sh || fail "no script runs the test $name"
    done
    "${tests[@]}" WithAFullDisk
    vpodctl --lab lab.toml lease run --wipe --pod bay2/2-3 -- "${tests[@]}" UnderLeaseRun
    vpodctl --lab lab.toml lease run --wipe --pod bay1/2,bay2/2 -- "${tests[@]}" UnderLeaseRun
    vpodctl --lab lab.toml lease run --pod bay2/1 -- env VPOD_CA=client.pem "${tests[@]}" WithAnUntrustedServer
    vpodctl run --scenario scenario.toml -- "${tests[@]}" UnderRun
    exits 137 "${tests[@]}" Killed
    eventually is_gone "$(<killed)"
    TMPDIR=/run/full/tmp "${tests[@]}" WithAFullTemporaryFolder
    "${tests[@]}" WithALostLease
    # `lease run` fails, since it cannot give back the pod of the server that the test has killed.
    has "$(BAY1=$bay1 vpodctl --lab lab.toml lease run --ttl 1h --pod bay1/1,bay2/1 -- "${tests[@]}" WithAServerDown)" "ok: "
    stop_server
    passed "$runtime: the client and the fixture, with given pods, TLS, and a killed run"
done
