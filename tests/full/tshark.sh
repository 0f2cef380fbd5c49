#!/usr/bin/env bash
# Has tshark capture a real run on loopback, in two dialects, and decodes and checks what it wrote.
# The server records the same run, and tshark must read the same bytes in its trace.
set -euo pipefail
cd "$(dirname "$0")/../.."
.ci/need tshark python3

work=$(mktemp -d)
export VPOD_HOME=$work/home
started=()
stop_all() {
    ((${#started[@]})) || return 0
    kill "${started[@]}" 2>/dev/null || true
    wait "${started[@]}" || true
    started=()
}
trap 'stop_all; rm -rf "$work"' EXIT

# Retries a command for up to 30 s.
eventually() {
    local deadline=$((SECONDS + 30))
    until "$@" >"$work/last" 2>&1; do
        if ((SECONDS > deadline)); then
            echo "$0: gave up on: $*" >&2
            cat "$work/last" "$work"/*.log >&2
            return 1
        fi
        sleep 0.1
    done
}

# Prints the first text under this key in the JSON on standard input.
json_text() {
    python3 -c 'import re, sys; print(re.search(rf"\"{sys.argv[1]}\": ?\"([^\"]+)", sys.stdin.read())[1])' "$1"
}

ctl() { "$VPOD_BIN/vpodctl" --dialect "$dialect" "$@"; }
decode() { ctl decode "$capture" --key "$key" --passphrase "$passphrase"; }
captured() { decode >"$work/decoded" && grep -q -- "$1" "$work/decoded"; }
probe_is_captured() { ctl console query && captured StateResponse; }

packets() { tshark -r "$1" -Y "$2" "${@:3}" 2>>"$work/tshark.log"; }
# All that was sent from or to the Munga port, on the last connection that has any.
last_stream() { # FILE FIELD
    packets "$1" "tcp.$2 == 1501 && tcp.len > 0 && !tcp.analysis.retransmission" -T fields -e tcp.stream -e tcp.payload |
        awk '{ bytes[$1] = bytes[$1] $2; if ($1 > last) last = $1 } END { print bytes[last + 0] }'
}

check_trace() { # RUN
    local file=$1/traffic.pcapng odd field
    python3 -m zipfile --extract "$1.zip" "$1"
    # Completeness has a bit each for SYN, SYN-ACK and ACK, and two for the ways to end.
    odd=$(packets "$file" '_ws.malformed || tcp.analysis.flags || ip.checksum.status == 0 ||
        tcp.checksum.status == 0 || udp.checksum.status == 0 || tcp.completeness & 7 != 7 ||
        (tcp.port == 1501 && tcp.completeness < 16)' \
        -2 -o ip.check_checksum:TRUE -o tcp.check_checksum:TRUE -o udp.check_checksum:TRUE)
    [[ -z $odd ]] || { echo "$0: tshark finds fault with: $odd" >&2 && return 1; }
    [[ -n $(packets "$file" 'frame.comment contains "left out" && frame.cap_len < frame.len') ]]
    for field in srcport dstport; do
        [[ -n $(last_stream "$file" $field) && $(last_stream "$file" $field) == "$(last_stream "$1.pcapng" $field)" ]]
    done
}

key=$(printf '5a%.0s' {1..32})
python3 -m zipfile --create "$work/package.zip" proto
: >"$work/builtin.toml"

for dialect in "$work/builtin.toml" tests/suite/dialect/other.toml; do
    run=$work/$(basename "$dialect" .toml)
    capture=$run.pcapng
    "$VPOD_BIN/vpod-server" --ephemeral --free-addresses --record --speed 10 --dialect "$dialect" \
        --ready-file "$run.json" </dev/null >"$work/server.log" 2>&1 &
    started+=($!)
    eventually test -f "$run.json"
    VPOD_SERVER=$(json_text listen <"$run.json")
    export VPOD_SERVER
    pod=$(json_text address <"$run.json")
    passphrase=$(ctl status --json | json_text passphrase)

    tshark -q -i lo -a duration:120 -w "$capture" \
        -f "host $pod and (tcp port 1501 or portrange 53290-53292)" 2>"$work/tshark.log" &
    started+=($!)
    eventually probe_is_captured
    eventually captured beacon

    ctl console configure --key "$key"
    ctl console install "$work/package.zip" --exe proto/game.exe
    ctl dialect check --address "$pod" --key "$key"
    ctl console mission
    ctl console shutdown
    eventually captured "Shutdown reply"
    ctl trace save "$run.zip"
    stop_all

    for wanted in "sealed session key" "package [0-9]* bytes" "/ 1 pilot" Suspend Stop Abort; do
        eventually captured "$wanted"
    done
    tshark -r "$capture" -F pcap -w "$run.pcap" 2>"$work/tshark.log"
    for file in "$capture" "$run.pcap" "$run.zip"; do
        ctl dialect check "$file" --key "$key" --passphrase "$passphrase"
    done
    check_trace "$run"
done
