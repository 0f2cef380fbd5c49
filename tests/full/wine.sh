#!/usr/bin/env bash
# Runs the Windows programs under Wine, and then the Linux ones with Wine as their runner.
set -euo pipefail
# shellcheck source=.ci/env
source "$(dirname "$0")/../../.ci/env"
# shellcheck source=tests/full/lib/checks.sh
source "$VPOD_ROOT/tests/full/lib/checks.sh"
# shellcheck source=tests/full/lib/wine.sh
source "$VPOD_ROOT/tests/full/lib/wine.sh"

# Wine binds every UDP socket to all addresses, so this needs a network of its own. For the same
# reason only a broadcast reply is sure to reach its pod.
if [[ ${1-} != --inside ]]; then
    "$VPOD_ROOT/.ci/need" wine zip unzip unshare ip
    built=$("$VPOD_ROOT/.ci/windows-build")
    as_root=()
    ((EUID == 0)) || as_root=(--map-root-user)
    exec unshare --net "${as_root[@]}" "$0" --inside "$built"
fi
ip link set lo up

built=$2
work=$(mktemp -d)
cd "$work"
export WINEPREFIX=$work/prefix WINEDEBUG=-all VPOD_HOME=home
server=
clean_up() {
    local status=$?
    ((status == 0)) || cat server.log >&2
    [[ -z $server ]] || kill "$server" 2>/dev/null || true
    wineserver --kill || true # only that of this prefix
    wineserver --wait
    rm -rf "$work"
}
trap clean_up EXIT

mkdir Demo
cp "$built"/*.exe .
sources=$VPOD_ROOT/tests/full/wine
x86_64-w64-mingw32-gcc -o Demo/game.exe "$sources/game.c"
printf '@echo off\r\necho the script ran\r\ncopy "%%~dp0game.exe" copied.exe\r\n' >Demo/postinstall.bat
zip -qr demo.zip Demo
create_wine_prefix

# Debian's wine script prints advice about 32-bit support at every start. This test reads the two
# streams apart, and so replaces the library's function.
windows() { wine "$@" 2> >(grep -vE 'wine32|multiarch|dpkg --add' >&2); }
ctl() { "${vpodctl[@]}" --local "$@" </dev/null; }
logged() { ctl log | grep -F -- "$1" >/dev/null; }
games_running() { programs_running game.exe "$1"; }
programs_running() { # NAME HOW_MANY, in this network
    local count=0 process name
    for process in /proc/[0-9]*; do
        [[ $process/ns/net -ef /proc/self/ns/net ]] && read -r name 2>/dev/null <"$process/comm" &&
            [[ $name == "$1" ]] && count=$((count + 1))
    done
    ((count == $2))
}
start() {
    rm -f ready.json
    "$@" --pods 2 --ephemeral --allow-exec --data-dir data \
        --ready-file ready.json </dev/null >>server.log 2>&1 &
    server=$!
    eventually test -e ready.json
}

stop() {
    kill -9 "$server"
    wait "$server" 2>/dev/null || true
    server=
}

manage_a_site() { # the command that starts the server
    start "$@"
    ctl console mission --all --drive-clock
    ctl console configure --all --broadcast
    ctl set --all --real-launch on --run-postinstall on
    ctl console install --all demo.zip --exe 'C:\Games\DEMO\game.exe' --name Demo \
        --arguments '"two words" C:\Games\demo\copied.exe'
    logged "the script ran" || fail "the script's output is not in the log"
    [[ $(ls -A data/pods/1/Games/Demo) == $'copied.exe\ngame.exe' ]] || fail "the wrong files are installed"

    ctl console launch --all Demo
    eventually games_running 4
    for line in "argument [two words]" "copied.exe] opens" "VPOD_HOME is unset" "the child is up"; do
        eventually logged "$line"
    done
    ctl console install --pod 1 demo.zip # over a program that runs
    ctl console kill --pod 1 Demo
    eventually games_running 2
    ctl console uninstall --pod 2 Demo
    [[ -z $(ls -A data/pods/2/Games) ]] || fail "the product is still there"
    eventually games_running 0

    ctl console launch --pod 1 Demo
    eventually games_running 2
    stop
    eventually games_running 0
    start "$@"
    ctl apps --pod 1 | grep -F Demo || fail "the app did not survive the kill"
    [[ $(ls -A data/pods/1/Games) == Demo ]] || fail "an install left files behind"
    stop
    rm -rf data home
}

vpodctl=(windows ./vpodctl.exe)
manage_a_site wine ./vpod-server.exe
passed "the Windows programs under Wine"

x86_64-w64-mingw32-gcc -o adapter.exe "$sources/adapter.c" -lws2_32
start wine ./vpod-server.exe --adapter adapter.exe
has "$(ctl status --pod 1 --full)" "Adapter     munga"
programs_running adapter.exe 1 || fail "the adapter does not run"
stop
eventually programs_running adapter.exe 0
rm -rf data home
passed "an adapter ends with a Windows server that is killed"

# shellcheck source=tests/full/wine/windows.sh
source "$sources/windows.sh"

vpodctl=("$VPOD_BIN/vpodctl")
manage_a_site "$VPOD_BIN/vpod-server" --windows-runner wine
passed "Wine as the runner of the Linux server"
