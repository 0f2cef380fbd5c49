#!/usr/bin/env bash
# Presses Load, Run and Stop on the console that start.sh started, as far as its buttons allow.
# It goes by the window's title, such as "Console at 127.0.0.2: Loaded [Run] [Stop] #4", which has
# the phase, the enabled buttons, and the number of presses that the console has finished.
set -euo pipefail

first_pod=${VPOD_LEASED_ADDRESSES%%,*}
display_file=${TMPDIR:-/tmp}/vpod-winforms-$first_pod.display
declare -A button_x=([Load]=55 [Run]=155 [Stop]=255)
button_y=30

within() { # SECONDS COMMAND...
    local deadline=$((SECONDS + $1))
    until "${@:2}"; do
        ((SECONDS <= deadline)) || { echo "waited in vain for: ${*:2}" >&2 && return 1; }
        sleep 0.05
    done
}

find_window() {
    [[ -s $display_file ]] || return 1
    DISPLAY=:$(<"$display_file")
    export DISPLAY
    window=$(xdotool search --onlyvisible --limit 1 --name "^Console at $first_pod:" 2>/dev/null)
}

# The script ends if the window has gone.
read_title() { title=$(xdotool getwindowname "$window") || exit 1; }
shows() { read_title && [[ $title == *"$1"* ]]; }
is_at_rest() { ! shows Busy; }
has_finished_more_than() { read_title && ((${title##*#} > $1)); }

press() { # BUTTON
    within 2 shows "[$1]" || return 1
    local finished=${title##*#}
    xdotool mousemove --window "$window" "${button_x[$1]}" "$button_y" click 1
    # A button that was disabled just before the click does nothing.
    within 2 has_taken_click "$finished" || return 1
    within 12 has_finished_more_than "$finished" || return 1
    echo "$1: $title"
}

has_taken_click() { shows Busy || has_finished_more_than "$1"; }

within 10 find_window
# An earlier run may have been cut short in its mission.
within 12 is_at_rest
if shows "[Stop]"; then
    press Stop
fi

press Load
shows Loaded
if press Run && shows Running; then
    press Stop
else
    shows "[Stop]" && press Stop
    exit 1
fi
