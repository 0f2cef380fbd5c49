# shellcheck shell=bash
# Assertions, and a scratch folder with servers in it.

fail() { echo "FAILED: $*" >&2 && exit 1; }
passed() { echo "ok: $*"; }

# Only a failing test waits the whole minute.
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || fail "waited in vain for: $*"
        sleep 0.05
    done
}

has() { # TEXT PART
    [[ $1 == *"$2"* ]] || fail "\"$2\" is not in: $1"
}

lacks() { # TEXT PART
    [[ $1 != *"$2"* ]] || fail "\"$2\" is in: $1"
}

# Runs a command that must exit with CODE, and leaves all that it printed in $said.
exits() { # CODE COMMAND...
    local code=0
    said=$("${@:2}" 2>&1 </dev/null) || code=$?
    ((code == $1)) || fail "${*:2} gave $code and not $1: $said"
}

blocks() { # PAGE LANGUAGE
    awk -v fence="\`\`\`$2" '/^```/ { inside = $0 == fence; next } inside' "$VPOD_ROOT/$1"
}

# Moves to a new folder, which goes at the exit. A failure first shows the logs in it.
enter_scratch() {
    scratch=$(mktemp -d)
    cd "$scratch" || exit
    export VPOD_HOME=$scratch/home TMPDIR=$scratch
    trap leave_scratch EXIT
    trap 'exit 130' INT TERM
}

leave_scratch() {
    local status=$?
    ((status == 0)) || find "$scratch" -maxdepth 3 -name '*.log' -exec tail -vn 20 {} + >&2
    # In a PID namespace of our own, -1 is only what this script started.
    if (($$ == 1)); then
        kill -KILL -1 2>/dev/null || true
        wait 2>/dev/null
    fi
    rm -rf "$scratch"
}

# Starts a server that logs to NAME.log, waits until it is ready, and leaves its id in $server.
start_server() { # NAME COMMAND...
    rm -f "$1.json"
    "${@:2}" --ready-file "$1.json" </dev/null >"$1.log" 2>&1 &
    server=$!
    eventually is_ready "$1"
}

is_ready() {
    kill -0 "$server" 2>/dev/null || fail "the server $1 has ended"
    [[ -e $1.json ]]
}

stop_server() {
    kill "$server"
    wait "$server" || fail "the server ended with $? on SIGTERM"
}
