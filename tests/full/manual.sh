#!/usr/bin/env bash
# Types every command of the manual's `sh` blocks, page by page, on a machine of its own.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/env
source tests/full/lib/checks.sh
source tests/full/lib/namespaces.sh

is_outside && .ci/need curl grpcurl jq tshark zip && .ci/python-setup
isolate "$@"
enter_scratch
mkdir bin
printf '#!/bin/sh\n' >bin/xdg-open
chmod +x bin/xdg-open
PATH=$VPOD_BIN:$PWD/bin:$PATH
for n in {11..18}; do ip address add "10.0.0.$n/24" dev lo; done

# Prints why a command is not typed here, or fails if it is to be.
excuse() { # PAGE COMMAND
    case $1:$2 in
    README.md:"cargo test"*) echo ".ci/run runs it" ;;
    README.md:pip* | README.md:pytest* | README.md:dotnet*) echo "packages.sh types it" ;;
    examples/README.md:*) echo "node.sh does the same, with pinned versions" ;;
    docs/tutorial.md:*) echo "tutorial.sh types it" ;;
    docs/lab.md:*) echo "network.sh types it" ;;
    docs/adapters.md:*) echo "adapter.sh does the same, with the sample adapter" ;;
    *:"cargo install"* | docs/deploy.md:*tar\ * | docs/deploy.md:vpodctl*) echo "packages.sh does the same" ;;
    docs/deploy.md:sudo* | *:docker* | *:kubectl*) echo "needs systemd, Docker or a cluster" ;;
    docs/maintainers/reliability.md:*) echo "endurance.sh and fuzz.sh run short forms" ;;
    docs/maintainers/performance.md:*) echo "needs a quiet machine" ;;
    *) return 1 ;;
    esac
}

# A server that the page starts takes the place of the one before.
serve() { # COMMAND
    [[ -z ${server-} ]] || stop_server
    unset VPOD_SERVER
    rm -f ready.json
    VPOD_READY_FILE=ready.json bash -c "exec $1" </dev/null >ready.log 2>&1 &
    server=$!
    eventually is_ready ready
    # Only a suite's server cannot be found unnamed.
    [[ $1 == *--ephemeral* ]] || return 0
    VPOD_SERVER=$(jq -r .listen ready.json)
    export VPOD_SERVER
}

type_in() { # COMMAND
    case $1 in
    vpod-server*) serve "$1" ;;
    cargo*) (cd "$VPOD_ROOT" && exits 0 bash -c "$1") ;;
    cursor=*) eval "export $1" ;;
    *"# fails"*) exits 3 bash -c "$1" ;;
    *"vpodctl watch"* | *"trace show"* | *--follow* | */Watch) exits 124 timeout 1 bash -o pipefail -c "$1" ;;
    *) exits 0 bash -o pipefail -c "${1/#curl/curl --fail}" ;;
    esac
}

pack() { # ZIP EXE
    mkdir -p "$(dirname "$2")" && echo game >"$2" && zip -q "$1" "$2"
}

# What a page's reader is taken to have.
prepare() { # PAGE
    serve "vpod-server --pods 8"
    case $1 in
    docs/reference/vpodctl.md)
        printf '[mission]\0map=canal\0' >mission.egg
        local own=$server
        start_server beside vpod-server -net 1502 -nomanage
        server=$own
        ;;
    docs/reference/http.md) post_the_bodies ;;
    docs/sdk.md) blocks "$1" python | "$VPOD_ROOT/target/python/bin/python" | grep booting ;;
    README.md | docs/explore.md | docs/testing.md) ln -s "$VPOD_ROOT/examples" . ;;
    docs/reference/pod.md) pack demo.zip Demo/demo.exe ;;
    docs/reference/server.md)
        blocks "$1" toml >vpod.toml
        serve "vpod-server --config vpod.toml"
        ;;
    docs/real-console.md)
        touch mine.toml
        capture_a_mission
        vpodctl provision --pod 1 >/dev/null
        cp "$VPOD_HOME"/127.0.0.1-1501/pods/1/TeslaKeyStore.key .
        ;;
    esac
}

post_the_bodies() {
    vpodctl console mission --all --drive-clock >/dev/null
    local place=0
    for method in FleetService/UpdateSettings FaultService/AddFault CheckService/Verify; do
        blocks docs/reference/http.md json | jq --slurp ".[$place]" |
            curl --silent --fail-with-body --json @- "http://127.0.0.1:7501/vpod.v1.$method" >/dev/null
        place=$((place + 1))
    done
}

capture_a_mission() {
    dumpcap -q -i lo -f "tcp port 1501" -w console.pcapng 2>dumpcap.log &
    local capture=$!
    eventually grep -q "^File:" dumpcap.log
    vpodctl console mission --pod 1 --drive-clock >/dev/null
    eventually has_captured_the_stop
    kill "$capture"
    wait "$capture"
}

has_captured_the_stop() { [[ $(vpodctl decode console.pcapng 2>&1) == *Stop* ]]; }

for page in README.md examples/README.md $(cd "$VPOD_ROOT" && echo docs/*.md docs/*/*.md); do
    mkdir -p "$scratch/$page" && cd "$scratch/$page"
    VPOD_HOME=$PWD/home
    prepare "$page"
    typed=0
    # Without -r, `read` joins a line that ends in a backslash to the next; `sed` saves the others.
    # shellcheck disable=SC2162
    while read -u 3 command; do
        if why=$(excuse "$page" "$command"); then
            echo "not typed ($why): ${command:0:60}"
        else
            type_in "$command"
            typed=$((typed + 1))
        fi
    done 3< <(blocks "$page" sh | sed -E '/^(#|$)/d; s/\\(.)/\\\\\1/g')
    ((typed == 0)) || passed "$page: $typed commands"
done
