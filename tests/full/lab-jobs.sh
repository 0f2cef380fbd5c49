#!/usr/bin/env bash
# Six jobs of random sizes compete for the lab of docs/lab.md. The argument is for how many seconds.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/env
source tests/full/lib/checks.sh
source tests/full/lib/namespaces.sh
source tests/full/lib/lab.sh

is_outside && .ci/need nft openssl
isolate "$@"
enter_scratch
PATH=$VPOD_BIN:$PATH
build_lab
start_bay bay1
start_bay bay2

# A second holder of an address cannot make its folder.
cat >job.sh <<'END'
IFS=, read -ra addresses <<<"$VPOD_LEASED_ADDRESSES"
((${#addresses[@]} == $1))
mkdir "${addresses[@]}"
vpodctl console mission --drive-clock
vpodctl verify --rule all --message run --times 1
rmdir "${addresses[@]}"
END

compete() { # SEED END
    RANDOM=$1
    while ((SECONDS < $2)); do
        local size=$((RANDOM % 8 + 1))
        ctl lease run --count $size --within 1m -- bash -e job.sh $size >"job$1.log" 2>&1
        echo $size >>sizes
    done
}

jobs=()
for seed in 1 2 3 4 5 6; do
    compete $seed $((SECONDS + ${1-15})) &
    jobs+=($!)
done
for job in "${jobs[@]}"; do wait "$job" || fail "a job failed"; done
has "$(ctl lease list 2>&1)" "no leases"
passed "all $(wc -l <sizes) jobs finished, $(grep -c '[5-8]' sizes) of them across servers, and none shared a pod"
