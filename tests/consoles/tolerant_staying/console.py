"""An operator's console that stays open: it polls its pods, and serves the panel's buttons."""

from __future__ import annotations

import os
import sys

import bugs
import loop
import manage
from launcher import Launcher
from mission import Missions
from panel import Panel


class Console:
    def __init__(self, addresses: list[str]) -> None:
        self.panel = Panel(addresses[0])
        self.missions = Missions(addresses)
        self.launchers = [Launcher(address) for address in addresses]

    def poll(self) -> loop.Task:
        while True:
            self.missions.poll(self.missions.pods)
            for launcher in self.launchers:
                launcher.poll()
            yield from loop.sleep(loop.PERIOD)

    def serve(self) -> loop.Task:
        while True:
            yield from loop.wait(lambda: self.panel.queue, loop.NEVER)
            press = self.panel.queue.pop(0)
            line = press.line.decode("ascii", "replace").strip()
            done = yield from self.obey(line)
            loop.say(f"{line}: {'done' if done else 'refused'}")
            press.answer(done)

    def obey(self, line: str) -> loop.Task:
        flight = {"load": self.missions.load, "run": self.missions.run, "stop": self.missions.stop}
        site = {"install": manage.install, "launch": manage.launch, "quit": manage.quit_app}
        button, _, value = line.partition(" ")
        if line in flight:
            return (yield from flight[line]())
        if line in site:
            tasks = [site[line](pod) for pod in self.launchers]
        elif button == "volume" and value.isdigit() and int(value) <= 100:
            tasks = [manage.set_volume(pod, int(value)) for pod in self.launchers]
        else:
            return False
        return any((yield from loop.together(tasks)))


def main(arguments: list[str]) -> None:
    if arguments == ["--list-bugs"]:
        print("\n".join(bugs.BUGS))
        return
    if len(arguments) == 2 and arguments[0] == "--bug" and arguments[1] in bugs.BUGS:
        bugs.chosen.add(arguments[1])
    elif arguments:
        sys.exit("usage: console.py [--bug NAME | --list-bugs]")
    addresses = os.environ.get("VPOD_LEASED_ADDRESSES")
    if not addresses:
        sys.exit("VPOD_LEASED_ADDRESSES must list the pods")
    console = Console(addresses.split(","))
    loop.spawn(console.poll())
    loop.spawn(console.serve())
    loop.run()


if __name__ == "__main__":
    main(sys.argv[1:])
