"""An operator's console that stays open. Usage: console.py [--bug NAME | --list-bugs]"""

import socket
import sys
from contextlib import suppress

import bugs
import munga
from game_link import GameLink
from mission import Mission
from settings import ADDRESSES, PATIENCE, PERIOD
from site_link import SiteLink, deploy


def say(text: str) -> None:
    # The pods still need their console if its display is gone.
    with suppress(OSError):
        print(text, flush=True)


class Console:
    def __init__(self) -> None:
        self.games = [GameLink(address) for address in ADDRESSES]
        self.sites = [SiteLink(address) for address in ADDRESSES]
        mission = Mission(self.games)
        self.buttons = {
            "site": lambda: deploy(self.sites),
            "load": mission.load,
            "run": mission.run,
            "stop": mission.stop,
        }
        self.shown = ""

    def serve(self) -> None:
        panel = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        panel.bind(f"\0pod-console-{ADDRESSES[0]}")
        panel.listen()
        panel.settimeout(max(PERIOD, 0.01))
        for link in self.games + self.sites:
            link.start()
        while True:
            self.show_states()
            # Nobody pressed a button, or the operator left before the answer.
            with suppress(OSError), panel.accept()[0] as operator:
                self.answer(operator)

    def answer(self, operator: socket.socket) -> None:
        operator.settimeout(PATIENCE)
        name = operator.recv(64).decode(errors="replace")
        outcome = self.buttons[name]() if name in self.buttons else "refused: no such button"
        say(f"{name!a}: {outcome}")
        operator.send(outcome.encode())

    def show_states(self) -> None:
        line = ", ".join(munga.STATE_NAMES[link.sample.state] for link in self.games)
        if line != self.shown:
            self.shown = line
            say(line)


def main(args: list[str]) -> None:
    if args == ["--list-bugs"]:
        print("\n".join(bugs.BUGS))
        return
    if len(args) == 2 and args[0] == "--bug" and args[1] in bugs.BUGS:
        bugs.ACTIVE.add(args[1])
    elif args:
        sys.exit(__doc__)
    if not all(ADDRESSES):
        sys.exit("VPOD_LEASED_ADDRESSES must list the pods' addresses, with commas.")
    Console().serve()


if __name__ == "__main__":
    main(sys.argv[1:])
