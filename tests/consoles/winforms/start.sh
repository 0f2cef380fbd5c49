#!/usr/bin/env bash
# Starts the console on a display of its own, whose number it leaves for press.sh.
# Its arguments go to the console.
set -euo pipefail

root=$(dirname "$0")/../../..
display_file=${TMPDIR:-/tmp}/vpod-winforms-${VPOD_LEASED_ADDRESSES%%,*}.display
rm -f "$display_file"

# This process becomes the console, and Xvfb ends with it. An abstract socket leaves no file behind.
read -r display < <(exec setpriv --pdeathsig TERM \
    Xvfb -displayfd 1 -screen 0 640x480x24 -noreset -nolisten tcp -nolisten unix)
echo "$display" >"$display_file"
DISPLAY=:$display exec mono "$root/target/dotnet/bin/WinFormsConsole/release_net48/WinFormsConsole.exe" "$@"
