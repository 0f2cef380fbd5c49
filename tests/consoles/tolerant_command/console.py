"""Brings the site up to date, and flies two missions. A pod that stays faulty sits out.

The exit code is 0 if both missions were flown, each by at least one pod that is up to date.
"""

import os
import sys

from bugs import ACTIVE, BUGS, bug
from mission import Mission
from pod import Pod
from support import in_parallel, say
from upkeep import update

MAPS = ("canal", "crater")


def operate(pods: list[Pod]) -> bool:
    for pod in in_parallel(lambda pod: update(pod.address), pods):
        say(f"{pod}: is not up to date, and sits out")
        pod.sat_out = True
    flown = [Mission(name, pods, last=name == MAPS[-1]).fly() for name in MAPS]
    return any(flown) if bug("exit-any-mission") else all(flown)


def leave(pods: list[Pod]) -> None:
    engaged = [pod for pod in pods if pod.engaged]
    if bug("sat-out-not-aborted"):
        engaged = [pod for pod in engaged if not pod.sat_out]
    in_parallel(Pod.clear, engaged)
    for pod in pods:
        pod.game.close()


def main(arguments: list[str]) -> int:
    if arguments == ["--list-bugs"]:
        print("\n".join(BUGS))
        return 0
    if len(arguments) == 2 and arguments[0] == "--bug" and arguments[1] in BUGS:
        ACTIVE.add(arguments[1])
    elif arguments:
        say("usage: console.py [--bug NAME | --list-bugs]")
        return 2
    addresses = os.environ.get("VPOD_LEASED_ADDRESSES", "").replace(",", " ").split()
    if not addresses:
        say("VPOD_LEASED_ADDRESSES names no pod")
        return 2
    pods = [Pod(address, seat) for seat, address in enumerate(addresses, 1)]
    try:
        return 0 if operate(pods) else 1
    finally:
        leave(pods)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
