"""One mission over Munga: look, load, run and stop."""

import signal
import struct
import time
from collections.abc import Callable

from console_link import Failure, Link, Options, attempt, require, wait

PORT, CHUNK, MAX_FRAME = 1501, 1000, 65536
# A message is identified by its client and message numbers.
QUERY, RESPONSE, EGG, ACK = (4, 3), (5, 1), (0, 3), (0, 4)
RUN, STOP, ABORT = (4, 5), (4, 6), (4, 11)
IDLE, READY, RUNNING, ENDING, ABORTING = 1, 3, 5, 6, 10
OUT_OF_MISSION = (IDLE, ENDING, ABORTING)
GAMES = {0: "Red Planet", 1: "BattleTech"}


class Pod:
    def __init__(self, address: str, options: Options) -> None:
        self.address = address
        self.options = options
        self.link: Link | None = None
        self.unanswered = 0
        self.game = -1
        self.may_have_egg = False

    def connected(self) -> Link:
        if self.link is None:
            self.link = Link(self.address, PORT, self.options)
            self.unanswered = 0
        return self.link

    def disconnect(self) -> None:
        if self.link is not None:
            self.link.socket.close()
            self.link = None

    def send(self, kind: tuple[int, int], body: bytes = b"") -> None:
        header = struct.pack("<7I", kind[0], 0, 0, 0, 12 + len(body), kind[1], 1)
        self.connected().send(header + body)

    def receive(self, kind: tuple[int, int], deadline: float) -> bytes:
        link = self.connected()
        while True:
            client, length, message = struct.unpack("<I12xII4x", link.read(28, deadline))
            if not 12 <= length <= MAX_FRAME:
                raise Failure(f"a frame has the impossible length {length}")
            body = link.read(length - 12, deadline)
            if (client, message) == kind:
                return body

    def state(self) -> int:
        self.send(QUERY, bytes(4))
        self.unanswered += 1
        deadline = self.options.deadline()
        # A late reply to an earlier query must not pass for this one's.
        while self.unanswered:
            body = self.receive(RESPONSE, deadline)
            self.unanswered -= 1
        if len(body) < 12:
            raise Failure("a StateResponse is too short")
        state, self.game = struct.unpack_from("<4xII", body)
        return int(state)

    def look(self) -> None:
        try:
            state = self.state()
        except OSError:
            self.disconnect()
            raise
        if state != IDLE or self.game not in GAMES:
            raise Failure(f"not ready for an egg: state {state}, game {self.game}")

    def load(self, egg: bytes) -> None:
        # Set first, since the egg can arrive although its EggAck does not.
        self.may_have_egg = self.options.bug != "abort-acked-only"
        for sequence, start in enumerate(range(0, len(egg), CHUNK)):
            part = egg[start : start + CHUNK]
            self.send(EGG, struct.pack(f"<3I{CHUNK}s", sequence, len(egg), len(part), part))
        self.receive(ACK, self.options.deadline())
        self.may_have_egg = True

    def stop(self) -> None:
        self.send(STOP, bytes(4))
        if self.options.bug != "stop-unconfirmed":
            wait("the mission's end", self.has_stopped, self.options.deadline())

    def has_stopped(self) -> bool:
        try:
            return self.state() in OUT_OF_MISSION
        except ConnectionRefusedError:
            return True
        except ConnectionError:
            # The game exited or the network cut us off; a new connection tells which.
            self.disconnect()
            return False

    def abort(self) -> None:
        # The old connection goes first: there, Abort cannot overtake a delayed egg.
        if self.link is not None and self.try_abort():
            return
        if self.options.bug != "abort-no-reconnect":
            wait("Abort to be confirmed", self.try_abort, self.options.deadline())

    def try_abort(self) -> bool:
        try:
            self.send(ABORT)
            return self.state() in OUT_OF_MISSION
        except (OSError, Failure, struct.error):
            self.disconnect()
            return False


def make_egg(game: int, pilots: list[str]) -> bytes:
    lines = ["[mission]", f"adventure={GAMES[game]}", "map=canal", "scenario=race"]
    lines += ["[pilots]", *(f"pilot={address}" for address in pilots)]
    for number, address in enumerate(pilots, 1):
        lines += [f"[{address}]", f"name=Pilot {number}"]
    return "".join(f"{line}\0" for line in lines).encode()


def run(addresses: list[str], options: Options) -> None:
    if options.bug == "sigpipe":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    pods = {address: Pod(address, options) for address in addresses}

    def each(work: Callable[[Pod], object]) -> None:
        require(attempt(pods, lambda address: work(pods[address])))

    def look() -> int:
        errors = attempt(pods, lambda address: pods[address].look())
        if options.bug == "dead-pilot" and len(errors) < len(pods):
            for address in [a for a in errors if pods[a].link is None]:
                del pods[address], errors[address]
        require(errors)
        games = {pod.game for pod in pods.values()}
        if len(games) > 1 and options.bug != "mixed-games":
            raise Failure("the pods run different games")
        return games.pop()

    def barrier(name: str, state: int, deadline: float | None) -> None:
        # Every round asks every pod, since one that was there may have restarted.
        def reached() -> bool:
            states: set[int] = set()
            each(lambda pod: states.add(pod.state()))
            return states == {state}

        wait(name, reached, deadline)

    def launch_alone(pod: Pod) -> None:
        wait("WaitingForLaunch", lambda: pod.state() == READY, options.deadline())
        pod.send(RUN)

    game = look()
    time.sleep(0.3)  # The operator reaches for Load.
    if options.bug != "no-check-at-click":
        game = look()
    egg = make_egg(game, addresses)
    try:
        each(lambda pod: pod.load(egg))
        endless = options.bug == "endless-barrier"
        if options.bug == "early-run":
            each(launch_alone)
        else:
            barrier("WaitingForLaunch", READY, None if endless else options.deadline())
            each(lambda pod: pod.send(RUN))
        barrier("RunningMission", RUNNING, options.deadline())
        each(Pod.stop)
    except Failure as error:
        if options.bug == "no-abort":
            raise
        loaded = [address for address, pod in pods.items() if pod.may_have_egg]
        errors = attempt(loaded, lambda address: pods[address].abort())
        raise Failure("; ".join([str(error), *sorted(errors.values())])) from error
