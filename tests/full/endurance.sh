#!/usr/bin/env bash
# Short forms of the endurance runs. One that fails does not stop the others.
set -euo pipefail
cd "$(dirname "$0")/../.."

status=0
endure() { cargo test --locked --test endurance -- "$@" || status=1; }

endure soak 20s
endure verdicts 300
endure day 20
endure lab-verdicts 40 --over 3s
endure crashes 30
endure scarcity --shrink 20
endure growth --shrink 20 --rounds 3
endure flakes 1 suite_tools leases journal
exit "$status"
