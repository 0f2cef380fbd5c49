#!/usr/bin/env bash
# Each fault of a lab at each moment of a job that leases eight pods of two servers and flies them.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/env
source tests/full/lib/checks.sh
source tests/full/lib/namespaces.sh
source tests/full/lib/lab.sh

is_outside && .ci/need nft openssl curl jq faketime
isolate "$@"
enter_scratch
PATH=$VPOD_BIN:$PATH
build_lab

set_clock() { echo "$1" >offset.new && mv offset.new offset; }
start_bay2() {
    start_server bay2 on bay2 env LD_PRELOAD="$(faketime -f +0 printenv LD_PRELOAD)" FAKETIME_NO_CACHE=1 \
        FAKETIME_DONT_FAKE_MONOTONIC=1 FAKETIME_TIMESTAMP_FILE="$PWD/offset" vpod-server --config bay2.toml
}
about() { # BAY
    on console curl --silent --noproxy '*' --cacert lab.pem --oauth2-bearer "$(<lab.token)" --json '{}' \
        "https://10.0.0.${1#bay}:7501/vpod.v1.ServerService/GetServer"
}
set_clock +0
on bay2 python3 "$VPOD_ROOT/tests/full/lib/delay.py" slow eth0 0.03 &
eventually on bay2 ip link set slow up 2>/dev/null
start_bay bay1
start_bay2

# The page's own stream. The last word on bay2 is either news or a problem.
ctl display >display.url 2>display.log &
eventually test -s display.url
link=$(<display.url)
on console curl --silent --no-buffer --noproxy '*' --oauth2-bearer "${link#*=}" --json '{}' \
    "${link%#*}lab/Watch" >display.bin &
page_has() { [[ $(tr '\0' '\n' <display.bin | grep -a '"server":1[,}]' | tail -1) =~ \"$1\":[^\"]|\"$1\":\"[^\"] ]]; }

begin() { # FAULT
    case $1 in
    cut) cut_link bay2 ;;
    delay) on bay2 ip route add 10.0.0.0/28 dev slow src 10.0.0.2 ;;
    skew)
        set_clock +3h
        (($(date --date "$(about bay2 | jq -r .time)" +%s) > EPOCHSECONDS + 10000)) || fail "no skew"
        ;;
    kill-server) kill -KILL "$(jq .processId bay2.json)" ;;
    kill-job) kill -KILL "$job" ;;
    esac
}

end() { # FAULT
    case $1 in
    cut) mend_link bay2 ;;
    delay) on bay2 ip route delete 10.0.0.0/28 ;;
    skew) set_clock +0 ;;
    kill-server) start_bay2 ;;
    esac
}

# It stops at the moment that its argument names, until the fault has begun.
cat >job.sh <<'END'
echo $$ >job.pid
at() { [[ $1 != "$moment" ]] || { touch reached && until [[ -e begun ]]; do sleep 0.02; done; }; }
moment=$1
at leased
vpodctl clock pause
vpodctl console mission --within 20s &
vpodctl wait --state loading-mission
at loading
vpodctl clock speed 10
vpodctl clock resume
wait $!
at flown
vpodctl verify --rule all --checked-within 20s
END

leases() { on "$1" vpodctl lease list 2>&1; }
is_queued() { [[ $(leases "$1") == *queue* ]]; }
is_free() { [[ $(leases bay1) == *"no leases"* && $(leases bay2) == *"no leases"* ]]; }
is_whole() { [[ $(ctl status 2>&1) != *"counts as present"* ]]; }
has_ended() { ! kill -0 "$1" 2>/dev/null; }

try() { # FAULT MOMENT
    local last blocker code=0
    rm -f reached begun job.pid
    [[ $2 != before ]] || begin "$1"
    if [[ $2 == gathering ]]; then
        # The job then holds one server's pods, and queues at the other.
        last=bay2
        [[ $(about bay1 | jq .bootId) < $(about bay2 | jq .bootId) ]] || last=bay1
        blocker=$(on $last vpodctl lease acquire --ttl 1m 2>/dev/null)
    fi
    VPOD_HOME=$VPOD_HOME-console ip netns exec console vpodctl --lab lab.toml \
        lease run --count 8 --ttl 3s --within 5s -- bash -e job.sh "$2" >job.log 2>&1 &
    job=$!
    case $2 in
    before) ;;
    gathering)
        eventually is_queued $last
        begin "$1"
        [[ $1/$last == kill-server/bay2 ]] || on $last vpodctl lease release "$blocker" >/dev/null
        ;;
    *) eventually test -e reached && begin "$1" && touch begun ;;
    esac

    # --within and its 3 s, or --ttl and the command's 5 s, with room for a busy machine.
    local began=$SECONDS
    eventually has_ended $job
    wait $job 2>/dev/null || code=$?
    case $1 in
    delay | skew) ((code == 0)) || fail "the job gave $code" ;;
    kill-job) [[ ! -e job.pid ]] || eventually has_ended "$(<job.pid)" ;;
    *)
        ((code != 0 && SECONDS - began < 15)) || fail "the job gave $code after $((SECONDS - began)) s"
        has "$(<job.log)" bay2
        has "$(leases bay1)" "no leases"
        eventually page_has problem
        ;;
    esac
    end "$1"
    eventually is_free
    eventually is_whole
    eventually page_has response
    ctl lease run --count 8 -- vpodctl console mission --drive-clock >after.log
    passed "$1, $2: the job gave $code, and the lab is whole and free again"
}

for fault in delay skew cut kill-server kill-job; do
    for moment in before gathering leased loading flown; do
        [[ $fault/$moment == kill-job/before ]] || try $fault $moment
    done
done
