"""Prepare every pod, fly two missions, and exit with 0 only if all went well."""

import os
import sys

import bugs
import mission
from link import Trouble, report
from munga import Game
from station import Station

MAPS = ("canal", "crater")


def work(addresses: list[str]) -> int:
    stations = [Station(address) for address in addresses]
    games = [Game(address) for address in addresses]
    done = False
    try:
        for station in stations:
            station.prepare()
        for map_name in MAPS:
            mission.fly(games, map_name, last=map_name == MAPS[-1])
            for station in stations:
                station.confirm()
        done = True
    except Trouble as trouble:
        report(trouble)
    finally:
        if not done:
            mission.abort_all(games)
            for station in stations:
                station.clean_up()
        for game in games:
            game.close()
    return 0 if done else 1


def main(args: list[str]) -> int:
    if args == ["--list-bugs"]:
        print("\n".join(bugs.BUGS))
        return 0
    if len(args) == 2 and args[0] == "--bug" and args[1] in bugs.BUGS:
        bugs.ACTIVE.add(args[1])
    elif args:
        report("usage: console.py [--bug NAME | --list-bugs]")
        return 2
    listed = os.environ.get("VPOD_LEASED_ADDRESSES", "").split(",")
    addresses = [address.strip() for address in listed if address.strip()]
    if not addresses:
        report("VPOD_LEASED_ADDRESSES names no pods")
        return 2
    return work(addresses)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
