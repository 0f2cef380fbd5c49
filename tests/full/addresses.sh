#!/usr/bin/env bash
# What only a real network shows: pods on every address, and a loopback pod beside a LAN.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/env
source tests/full/lib/checks.sh
source tests/full/lib/namespaces.sh

is_outside && .ci/need nft jq
isolate "$@"
enter_scratch
PATH=$VPOD_BIN:$PATH

refused_in_either_order() { # FIRST SECOND
    printf '[[pod]]\nnumber = %s\naddress = "%s"\n' 1 "$1" 2 "$2" >mixed.toml
    exits 1 timeout 60 vpod-server --config mixed.toml
    has "$said" "answer for every empty slot"

    start_server first vpod-server -bind "$1"
    exits 1 vpodctl add --address "$2"
    has "$said" "answer for every empty slot"
    exits 1 timeout 60 vpod-server -bind "$2"
    has "$said" "cannot bind TCP $2:1501"
    has "$said" "every address"
    vpodctl console query --address 127.0.0.2

    # The rule is about ports, and holds only while they are bound.
    local first=$server
    start_server aside vpod-server -bind "$2" -net 1502 -nomanage
    stop_server
    vpodctl power-off
    start_server second vpod-server -bind "$2" --listen 127.0.0.1:7600
    exits 1 vpodctl --server "$(jq -r .listen first.json)" power-on
    has "$said" "every address"
    stop_server
    server=$first stop_server
    passed "a pod on $2 is refused beside one on $1, in one server and between two"
}
refused_in_either_order 0.0.0.0 127.0.0.2
refused_in_either_order 127.0.0.2 0.0.0.0

add_machine here 10.0.0.1
add_machine there 10.0.0.2
on here ip route add default dev eth0
on there ip route add default dev eth0
on here nft 'table ip seen {
    counter beacons_out {}; counter replies_in {}
    chain out { type filter hook output priority 0; oif eth0 udp dport 53291 counter name beacons_out; }
    chain in { type filter hook input priority 0; ip saddr 10.0.0.2 udp dport 53292 counter name replies_in; }; }'
has_counted() { on here nft --json list counter ip seen "$1" | jq -e '.nftables[1].counter.packets > 0' >/dev/null; }

start_server loopback on here vpod-server
on here vpodctl console discover --all
! has_counted beacons_out || fail "a loopback pod's beacon left the machine"
start_server lan on here vpod-server -bind 10.0.0.1 --listen 127.0.0.1:7600
on there vpodctl console discover --address 10.0.0.1
has_counted beacons_out || fail "the counter misses beacons, so it proved nothing"
on here vpodctl --server 127.0.0.1:7600 power-off
passed "a loopback pod's beacons stay on loopback, and a LAN pod's do not"

shown() { on here vpodctl status --json | jq -r ".pods[0].provisioning$1"; }
# For an address on the LAN the reply goes to 255.255.255.255. The exchange then finds no pod there.
reply() { # MACHINE NAME
    exits 4 on "$1" vpodctl console configure --address 10.0.0.1 --broadcast --name "$2" \
        --request-id "$(shown .requestId)" --passphrase "$(shown .passphrase)"
}
has_logged() { [[ $(on here vpodctl log) == *"$1"* ]]; }
reply there Stranger
eventually has_counted replies_in
reply here Neighbour
eventually has_logged Neighbour
! has_logged Stranger || fail "a loopback pod took a reply from another machine"
passed "a loopback pod hears a reply to 255.255.255.255 from its own machine alone"
