# shellcheck shell=bash
# Machines on a network that touches no other.

# Runs the calling script again in network, mount and PID namespaces of its own, with only loopback.
# However it ends, the kernel removes every process, link and namespace that it made.
isolate() {
    if (($$ != 1)); then
        "$VPOD_ROOT/.ci/need" ip unshare
        local as_root=()
        ((EUID == 0)) || as_root=(--map-root-user)
        exec unshare "${as_root[@]}" --net --mount --pid --kill-child --mount-proc \
            "$BASH" "$VPOD_ROOT/tests/full/${0##*/}" "$@"
    fi
    PATH=$PATH:/usr/sbin
    mount -t tmpfs tmpfs /run
    ip link set lo up
}

# Whether the script has yet to call `isolate`, and so can still reach package registries.
is_outside() { (($$ != 1)); }

# Adds a machine whose eth0 is on the bridge.
add_machine() { # NAME ADDRESS
    [[ -n $(ip link show type bridge) ]] || ip link add lan up type bridge
    ip netns add "$1"
    ip link add "$1" up master lan type veth peer name eth0 netns "$1"
    ip -n "$1" address add "$2/24" dev eth0
    ip -n "$1" link set lo up
    ip -n "$1" link set eth0 up
    eventually is_forwarding "$1"
}

is_forwarding() { [[ $(bridge link show dev "$1") == *forwarding* ]]; }

# Runs a command on a machine, which has a data folder of its own.
on() { # MACHINE COMMAND...
    VPOD_HOME=$VPOD_HOME-$1 ip netns exec "$@"
}
