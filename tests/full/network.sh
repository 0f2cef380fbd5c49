#!/usr/bin/env bash
# Follows docs/lab.md on three machines with closed firewalls, and then cuts a link.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/env
source tests/full/lib/checks.sh
source tests/full/lib/namespaces.sh
source tests/full/lib/lab.sh

is_outside && .ci/need nft openssl curl jq zip
isolate "$@"
enter_scratch
PATH=$VPOD_BIN:$PATH

build_lab
start_bay bay1
start_bay bay2
follow console "Try it"
ctl wait --all --state waiting-for-egg
VPOD_LAB=lab.toml follow console "Judge a mission"
has "$(VPOD_LAB=lab.toml follow console "Share it between jobs")" "bay1/1-4, bay2/1-4"
passed "the manual's lab hears beacons, provisions by broadcast, and flies one session of eight"

VPOD_LAB=lab.toml follow console "Watch it" >display.url 2>display.log &
eventually test -s display.url
link=$(<display.url)
has "$(on console curl --silent --noproxy '*' --oauth2-bearer "${link#*=}" --json '{}' \
    "${link%#*}servers/1/vpod.v1.FleetService/ListPods")" 10.0.0.23
passed "the lab's display reaches a server through TLS, with its token"

ctl power-off --pod bay2/3
printf '[pilots]\0' >eight.egg
printf 'pilot=10.0.0.%s\0' 11 12 13 14 21 22 23 24 >>eight.egg
exits 3 ctl console mission --pod bay1/all,bay2/1-2,bay2/4 --egg eight.egg --within 3s
has "$said" 10.0.0.23
for bay in bay1 bay2; do
    has "$(grep "$bay/1" <<<"$said")" 10.0.0.23
done
exits 3 ctl verify --all --rule live-pilots
has "$said" bay2/3
ctl restore --all
passed "with bay2/3 off and in the egg, the pods of both servers wait and name it"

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

cut_link bay2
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

mend_link bay2
eventually grep -q "bay2 answers again" watch.log
ctl stop-game --pod bay2/2
eventually is_caught_up bay2
(($(watched bay2 | wc -l) > before_the_cut + 8)) || fail "the events of the cut are missing"
passed "the watch resumes with no gap and no repeat"
