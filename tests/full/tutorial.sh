#!/usr/bin/env bash
# Follows docs/tutorial.md with only the packages. An argument names a folder that has them already.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/env
source tests/full/lib/checks.sh
source tests/full/lib/namespaces.sh

packages=${1:-$VPOD_ROOT/target/tmp/tutorial-packages}
if is_outside; then
    .ci/need dotnet unzip
    (($#)) || deploy/package --profile dev --out "$packages"
fi
isolate "$@"
enter_scratch
page=docs/tutorial.md

tar -xf "$packages"/vpod-*-linux-*.tar.gz --strip-components 1
printf '#!/bin/sh\n' >bin/xdg-open
chmod +x bin/xdg-open
unset VPOD_BIN
PATH=$PWD/bin:$PATH
export NUGET_PACKAGES=$PWD/nuget
cp -r share/doc/vpod/examples/adapter tutorial
cd tutorial
mkdir packages
cp "$packages"/*.nupkg packages
blocks $page toml >vpod.toml

# The reader looks at the display before going on.
wait_for_the_console() { vpodctl wait --all --console-connected --within 1m >/dev/null; }

said=
while read -r -u 3 command; do
    case $command in
    vpod-server*)
        start_server server bash -c "exec $command \"\$@\"" -
        ;;
    "dotnet console/Sample.Console.dll open"*)
        bash -c "exec $command" >console.log 2>&1 &
        console=$!
        wait_for_the_console
        ;;
    "vpodctl missions")
        eventually vpodctl wait --all --state waiting-for-egg >/dev/null
        exits 0 vpodctl missions
        has "$said" completed
        lacks "$said" broke
        kill "$console"
        wait "$console" || true
        stop_server
        ;;
    "vpodctl explore"*)
        exits 3 bash -c "$command"
        has "$said" "$(blocks $page text | grep '^stops-polling')"
        ;;
    "vpodctl trace show"*)
        exits 124 timeout 2 bash -c "$command"
        has "$(unzip -p "${command##* }" output.txt)" "giving up"
        ;;
    "dotnet add"*)
        exits 0 bash -c "$command"
        blocks $page csharp >tests/Program.cs
        ;;
    "dotnet run"*"# fails")
        exits 134 bash -c "$command"
        has "$said" "in vain for"
        has "$said" "127.0.0.12: giving up"
        has "$said" "trace show"
        ;;
    *) exits 0 bash -c "$command" ;;
    esac
    printf '$ %s\n%s\n' "$command" "$said"
    last_output=$said
    said=
done 3< <(blocks $page sh)
has "$last_output" passed
passed "the tutorial finds its bug, and its test passes with the fix"
