# shellcheck shell=bash
# The lab of docs/lab.md, built by that page's own commands.

manual() { # HEADING [N]: the Nth code block under a heading
    awk -v heading="## $1" -v wanted="${2-1}" '
        /^## / { here = $0 == heading }
        here && /^```/ { fences++; next }
        here && fences == 2 * wanted - 1 { print; found = 1 }
        END { exit !found }' "$VPOD_ROOT/docs/lab.md"
}
follow() { manual "${@:2}" | on "$1" bash -e; } # MACHINE HEADING [N]
ctl() { on console vpodctl --lab lab.toml "$@"; }

# Three machines with closed firewalls, and all the files.
build_lab() {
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
    manual "Write the lab file" >lab.toml
    manual "Start the servers" >bay1.toml
    sed 's/10.0.0.11/10.0.0.21/; s/host-id = 1/host-id = 5/' bay1.toml >bay2.toml
}

start_bay() { start_server "$1" on "$1" vpod-server --config "$1.toml"; }

# Silently, as a pulled cable behind a switch.
cut_link() { # MACHINE
    on "$1" nft 'table inet cut {
        chain in { type filter hook input priority -1; iif eth0 drop; }
        chain out { type filter hook output priority -1; oif eth0 drop; }; }'
}
mend_link() { on "$1" nft delete table inet cut; }
