"""A small operator's console, with bugs that can be planted one at a time.

The pods' addresses are in VPOD_LEASED_ADDRESSES, with commas. With no --bug the
console is sound: it exits 0 if all succeeded, and else 1 with one line of cause.
Every bug passes on healthy pods.

Flow     Bug                 What it does
-------  ------------------  ----------------------------------------------------
mission  no-check-at-click   Trusts the look that it took before the pause.
mission  endless-barrier     Waits for WaitingForLaunch with no deadline.
mission  dead-pilot          Skips a pod that does not answer, but not its pilot.
mission  short-read          Expects one recv to return all that it asked for.
mission  abort-acked-only    Takes a missing EggAck to mean that no egg arrived.
mission  abort-no-reconnect  Tries Abort only on the connection that it has.
mission  sigpipe             Restores SIGPIPE's default action, as filters do.
mission  stop-unconfirmed    Takes a Stop that was sent for one that was obeyed.
mission  early-run           Runs each pod as soon as that one has loaded.
mission  mixed-games         Takes the first pod's game for that of all.
mission  no-abort            Gives up on a mission, and tells no pod.
site     endless-install     Polls an install's progress with no deadline.
site     failed-is-complete  Reads IsCompleted, and not the install's Status.
site     launch-retry        Repeats a LaunchApp whose reply did not come.
site     eof-spin            Takes an empty recv to mean "nothing yet".
site     untimed-handshake   Has no timeout until the handshake is over.
"""

import argparse
import os
import sys

from console_link import Failure, Options

BUGS = {
    "mission": (
        "no-check-at-click",
        "endless-barrier",
        "dead-pilot",
        "short-read",
        "abort-acked-only",
        "abort-no-reconnect",
        "sigpipe",
        "stop-unconfirmed",
        "early-run",
        "mixed-games",
        "no-abort",
    ),
    "site": (
        "endless-install",
        "failed-is-complete",
        "launch-retry",
        "eof-spin",
        "untimed-handshake",
    ),
}


def main() -> int:
    parser = argparse.ArgumentParser(description="A console with planted bugs.")
    parser.add_argument("flow", nargs="?", choices=BUGS)
    parser.add_argument("--bug", metavar="NAME")
    parser.add_argument("--timeout", metavar="SECONDS", type=float, default=1.0)
    parser.add_argument("--list-bugs", action="store_true")
    args = parser.parse_args()
    if args.list_bugs:
        print("\n".join(f"{flow} {bug}" for flow in BUGS for bug in BUGS[flow]))
        return 0
    if args.flow is None:
        parser.error("choose mission or site")
    if args.bug is not None and args.bug not in BUGS[args.flow]:
        parser.error(f"{args.flow} has no bug {args.bug}; see --list-bugs")
    if not 0 < args.timeout < float("inf"):
        parser.error("--timeout must be a positive number")
    addresses = os.environ.get("VPOD_LEASED_ADDRESSES", "").replace(",", " ").split()
    if not addresses:
        parser.error("VPOD_LEASED_ADDRESSES names no pod")

    # Imported late, so that a mission does not pay for AES, JSON and zip.
    if args.flow == "mission":
        from console_mission import run
    else:
        from console_site import run
    try:
        run(addresses, Options(args.bug, args.timeout))
    except Failure as error:
        # The cause may quote a pod, whose text can hold line breaks.
        print(" ".join(str(error).split()), file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
