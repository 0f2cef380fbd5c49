"""Flying a mission on all pods, and calling it off."""

import time

from bugs import bug
from link import (
    CLEANUP_TIME,
    PATIENCE,
    PAUSE,
    STATE_TIME,
    Late,
    Lost,
    Trouble,
    after,
    passed,
    report,
)
from munga import (
    ABORT,
    ABORTING,
    ENDING,
    IDLE,
    LAUNCHING,
    LOADED,
    LOADING,
    RUN,
    RUNNING,
    STOP,
    Game,
)

FLIGHT_TIME = 0.06
EGGS: dict[tuple[str, ...], bytes] = {}


def make_egg(map_name: str, pilots: list[str]) -> bytes:
    lines = ["[mission]", "adventure=Red Planet", f"map={map_name}", "scenario=race", "[pilots]"]
    lines += [f"pilot={address}" for address in pilots]
    for number, address in enumerate(pilots, 1):
        lines += [f"[{address}]", f"name=Pilot {number}"]
    egg = "".join(line + "\0" for line in lines).encode()
    return EGGS.setdefault(tuple(pilots), egg) if bug("stale-egg") else egg


def fly(games: list[Game], map_name: str, last: bool) -> None:
    for game in games:
        game.connect()
        game.expect(IDLE)
    egg = make_egg(map_name, [game.address for game in games])
    for game in games:
        game.load(egg)
    wait_for_all(games, LOADED, (LOADING,))
    for game in games:
        game.send(RUN)
    wait_for_all(games, RUNNING, (LOADED, LAUNCHING))
    watch(games)
    for game in games:
        game.send(STOP, bytes(4))
    if last and bug("last-stop-unconfirmed"):
        return
    if bug("fixed-restart-pause"):
        time.sleep(0.12 * PATIENCE)
    for game in games:
        wait_for_restart(game)
        game.engaged = False


def wait_for_all(games: list[Game], wanted: int, before: tuple[int, ...]) -> None:
    """Each round asks every pod, since one that was ready may have died since."""
    deadline = after(STATE_TIME)
    while True:
        ready = True
        for game in games:
            there = game.expect(wanted, *before) == wanted
            ready = there if wanted == LOADED and bug("barrier-last-pod") else ready and there
        if ready:
            return
        if bug("deadline-renewed"):
            deadline = after(STATE_TIME)
        if passed(deadline):
            raise Late(f"not every pod reached state {wanted}")
        time.sleep(PAUSE)


def watch(games: list[Game]) -> None:
    end = after(FLIGHT_TIME)
    while not passed(end):
        time.sleep(2 * PAUSE)
        for game in list(games):
            try:
                game.expect(RUNNING)
            except Lost:
                if not bug("flight-drops-lost-pod"):
                    raise
                game.close()
                games.remove(game)


def wait_for_restart(game: Game) -> None:
    """The game exits at a mission's end, so a lost connection is no trouble here."""
    if bug("fixed-restart-pause"):
        game.close()
        game.connect()
        game.expect(IDLE)
        return
    deadline = after(STATE_TIME)
    while True:
        try:
            game.connect()
            if game.expect(RUNNING, ENDING, IDLE) == IDLE:
                return
        except Lost:
            game.close()
        if passed(deadline):
            raise Late(f"{game.address}: not back from the mission")
        time.sleep(PAUSE)


def abort_all(games: list[Game]) -> None:
    for game in games:
        if not game.engaged:
            continue
        try:
            abort(game)
        except Trouble as trouble:
            report(trouble)
            if bug("cleanup-stops-early"):
                return


def abort(game: Game) -> None:
    # On the old connection, the Abort comes after any egg or Run that is still on its way.
    try:
        game.send(ABORT)
        owed = False
    except Trouble:
        owed = True
    if bug("cleanup-dead-socket"):
        return
    # The old stream may be out of step, so a new one confirms the result.
    game.close()
    deadline = after(CLEANUP_TIME)
    idle_reports = 0
    while not passed(deadline):
        time.sleep(2 * PAUSE)
        try:
            game.connect()
            if owed:
                game.send(ABORT)
            state, _ = game.query()
            # A single report may be damaged or false.
            idle_reports = idle_reports + 1 if state == IDLE else 0
            if idle_reports == 2:
                return
            owed = state not in (IDLE, ABORTING)
        except Trouble:
            game.close()
            idle_reports = 0
            owed = True
    raise Late(f"{game.address}: may still be in a mission")
