#!/usr/bin/env bash
# Follows docs/lab.md on three machines with closed firewalls, and then cuts a link.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/env
source tests/full/lib/checks.sh
source tests/full/lib/namespaces.sh

is_outside && .ci/need nft openssl curl jq zip
isolate "$@"
enter_scratch
PATH=$VPOD_BIN:$PATH

manual() { # HEADING [N]: the Nth code block under a heading
    awk -v heading="## $1" -v wanted="${2-1}" '
        /^## / { here = $0 == heading }
        here && /^```/ { fences++; next }
        here && fences == 2 * wanted - 1 { print; found = 1 }
        END { exit !found }' "$VPOD_ROOT/docs/lab.md"
}
follow() { manual "${@:2}" | on "$1" bash -e; } # MACHINE HEADING [N]
ctl() { on console vpodctl --lab lab.toml "$@"; }

add_machine bay1 10.0.0.1
add_machine bay2 10.0.0.2
add_machine console 10.0.0.9
on console ip route add default dev eth0
for machine in bay1 bay2 console; do
    on $machine nft 'table inet filter { chain input {
        type filter hook input priority 0; policy drop; iif lo accept; ct state established accept; }; }'
done

follow console "Make the credentials"
follow bay1 "Give the pods addresses"
manual "Give the pods addresses" | sed 's/11 12 13 14/21 22 23 24/' | on bay2 bash -e
follow bay1 "Open the firewall"
follow bay2 "Open the firewall"
follow console "Open the firewall" 2
manual "Start the servers" >bay1.toml
sed 's/10.0.0.11/10.0.0.21/; s/host-id = 1/host-id = 5/' bay1.toml >bay2.toml
start_server bay1 on bay1 vpod-server --config bay1.toml
start_server bay2 on bay2 vpod-server --config bay2.toml
manual "Write the lab file" >lab.toml
follow console "Try it"
ctl wait --all --state waiting-for-egg
VPOD_LAB=lab.toml follow console "Share it between jobs"
passed "the manual's lab hears beacons, provisions by broadcast, and flies"

mkdir Demo
head -c 1M /dev/urandom >Demo/game.exe
zip -qr demo.zip Demo
ctl console install --all demo.zip --exe Demo/game.exe
for bay in bay1 bay2; do
    cmp Demo/game.exe "home-$bay"/*/pods/4/Games/Demo/game.exe
done
cursor=$(ctl status --cursor)
ctl roster write roster.json --claim 1,8
ctl console mission --all --roster roster.json --drive-clock
ctl verify --pod bay1/1,bay2/4 --after "$cursor" --order egg-file,run,stop --nothing-unexpected
ctl verify --pod bay1/2-4,bay2/1-3 --after "$cursor" --message run --times 0
passed "an install and a roster's mission span both servers"

fetch() { on console curl --silent --show-error --noproxy '*' --cacert lab.pem "$@"; }
has "$(fetch https://10.0.0.1:7501/)" "<title>"
has "$(fetch https://10.0.0.1:7501/metrics)" "needs its token"
has "$(fetch --oauth2-bearer "$(<lab.token)" https://10.0.0.1:7501/metrics)" 'vpod_pods{power="on"} 4'
lacks "$(<bay1.log)" "in clear"
start_server clear on bay1 vpod-server --ephemeral --free-addresses --listen 10.0.0.1:0 --token-file lab.token
eventually grep -q "the token crosses the network in clear" clear.log
exits 2 on bay1 vpod-server --ephemeral --free-addresses --listen 0.0.0.0:0
has "$said" "--make-token"
passed "the page and metrics are behind TLS, and an open API warns or refuses"

ctl restore --all
cursor=$(ctl status --cursor)
ctl watch --json --after "$cursor" --timeout 2s --retry-for 1m >watch.jsonl 2>watch.log &
watched() { jq -r --arg bay "$1" 'select(.server == $bay).batch.events[]?.cursor' watch.jsonl; }
journal() { ctl log --json --server "$1" --after "$cursor" --limit 1000 | jq -r '.events | reverse[].cursor'; }
is_caught_up() { [[ -n $(watched "$1") && $(watched "$1") == "$(journal "$1")" ]]; }
ctl power-off --pod bay1/1,bay2/1
eventually is_caught_up bay2
before_the_cut=$(watched bay2 | wc -l)

on bay2 nft 'table inet cut {
    chain in { type filter hook input priority -1; iif eth0 drop; }
    chain out { type filter hook output priority -1; oif eth0 drop; }; }'
for command in "status" "power-on --all" "console query --all"; do
    read -ra words <<<"$command"
    # Without a deadline of its own, a connect would wait two minutes.
    exits 4 on console timeout 9 vpodctl --lab lab.toml --timeout 2s "${words[@]}"
    has "$said" "bay2: no answer from 10.0.0.2:7501"
    has "$said" "bay1/1"
done
eventually grep -q "bay2.*retrying" watch.log
eventually is_caught_up bay1
on bay2 vpodctl power-off --all
on bay2 vpodctl power-on --all
passed "with a link cut, commands name the silent server and serve the other"

on bay2 nft delete table inet cut
eventually grep -q "bay2 answers again" watch.log
ctl stop-game --pod bay2/2
eventually is_caught_up bay2
(($(watched bay2 | wc -l) > before_the_cut + 8)) || fail "the events of the cut are missing"
passed "the watch resumes with no gap and no repeat"
