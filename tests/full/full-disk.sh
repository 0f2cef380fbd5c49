#!/usr/bin/env bash
# Fills a small disk under a pod: each write fails with its cause, nothing is lost, and service
# returns with the room.
set -euo pipefail
# shellcheck source=.ci/env
source "$(dirname "$0")/../../.ci/env"

if [[ ${1-} != --inside ]]; then
    "$VPOD_ROOT/.ci/need" unshare zip
    as_root=()
    ((EUID == 0)) || as_root=(--map-root-user)
    exec unshare --mount "${as_root[@]}" "$0" --inside
fi

work=$(mktemp -d)
cd "$work"
export VPOD_HOME=$work
disk=data/pods/1
mkdir -p $disk
mount -t tmpfs -o size=4m tmpfs $disk
"$VPOD_BIN/vpod-server" --pods 2 --ephemeral --free-addresses --data-dir data \
    --ready-file ready.json </dev/null >server.log 2>&1 &
server=$!
trap 'kill $server; wait $server; umount $disk; rm -rf "$work"' EXIT
timeout 60 sh -c 'until [ -e ready.json ]; do sleep 0.05; done'

ctl() { "$VPOD_BIN/vpodctl" --local "$@"; }
fail() { echo "FAILED: $*" >&2 && exit 1; }
no_space() {
    if ctl "$@" >said 2>&1; then fail "$* succeeded on a full disk"; fi
    grep -q "No space left" said || fail "$* did not name the cause: $(cat said)"
}
stored() { (cd $disk && find . ! -name filler \( -type f -exec cksum {} + -o -print \) | sort); }
pack() { # zip, source of bytes, size
    mkdir -p Demo && head -c "$3" "$2" >Demo/demo.exe && zip -qr "$1" Demo
}

pack good.zip /dev/urandom 100K
pack long.zip /dev/urandom 6M
pack dense.zip /dev/zero 6M
ctl provision --all
ctl console install --pod 1 good.zip --exe Demo/demo.exe --name Demo
before=$(stored)

no_space console install --pod 1 long.zip
no_space console install --pod 1 dense.zip
cat /dev/zero >$disk/filler 2>/dev/null || true
no_space console install --pod 1 good.zip
no_space provision --pod 1
[[ $(stored) == "$before" ]] || fail "the pod's files changed"
ctl console launch --pod 1 Demo
ctl console install --pod 2 long.zip

ctl console uninstall --pod 1 Demo
[[ ! -e $disk/Games/Demo ]] || fail "the product is still there"
rm $disk/filler
ctl console install --pod 1 good.zip --exe Demo/demo.exe --name Demo
echo "ok: a full disk"
