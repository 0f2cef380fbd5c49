"""Load, Run and Stop. A pod that is not ready sits out, and flies again once it is well."""

from __future__ import annotations

from bugs import bug
from loop import REPLY_TIME, STATE_TIME, STEP, TYPE_CHECKING, now, say, sleep
from munga import (
    ABORT,
    ABORTING,
    ENDING,
    IDLE,
    LOADED,
    LOADING,
    RED_PLANET,
    RUN,
    RUNNING,
    STOP,
    Game,
)

if TYPE_CHECKING:
    from collections.abc import Callable

    from loop import Task


class Pod(Game):
    """A game, with what the console still owes it to get it out of a mission."""

    def __init__(self, address: str) -> None:
        super().__init__(address)
        self.owed: tuple[int, int] | None = None
        self.tries = 0
        self.last_try = 0.0
        self.written_off = False

    def ready(self) -> bool:
        return self.state == IDLE and (self.game == RED_PLANET or bug("any-game"))

    def dismiss(self, message: tuple[int, int]) -> None:
        self.owed, self.tries = message, 0
        if self.holds_egg:
            self.send_owed()
        self.written_off = message == STOP and bug("stop-once")

    def send_owed(self) -> None:
        # A pod that is deaf to one of the two messages may still obey the other.
        other = ABORT if self.owed == STOP else STOP
        self.command(other if self.tries % 3 == 2 else self.owed)
        self.tries += 1
        self.last_try = now()

    def tidy(self) -> None:
        """Bring a pod that is in no crew back to waiting for an egg."""
        if self.state == IDLE:
            self.owed, self.tries, self.written_off = None, 0, False
        elif self.state is None or self.written_off:
            return
        elif self.owed is None:
            # One odd answer may be line noise, so the pod is asked again first.
            self.owed, self.last_try = ABORT, now()
            self.doubt()
        else:
            pause = REPLY_TIME * self.tries if self.tries < 3 else STATE_TIME
            if self.state in (ENDING, ABORTING):
                pause = STATE_TIME
            if now() - self.last_try >= pause:
                self.send_owed()


def make_egg(pods: list[Pod]) -> bytes:
    lines = ["[mission]", "adventure=Red Planet", "map=canal", "scenario=race", "[pilots]"]
    lines += [f"pilot={pod.address}" for pod in pods]
    for number, pod in enumerate(pods, 1):
        lines += [f"[{pod.address}]", f"name=Pilot {number}"]
    return "".join(line + "\0" for line in lines).encode()


class Missions:
    def __init__(self, addresses: list[str]) -> None:
        self.pods = [Pod(address) for address in addresses]
        self.crew: list[Pod] = []
        self.benched: set[Pod] = set()
        self.flying = False

    def poll(self, pods: list[Pod]) -> None:
        for pod in pods:
            if pod not in self.crew:
                pod.tidy()
            pod.poll()

    def until(self, pods: list[Pod], test: Callable[[Pod], bool], seconds: float) -> Task:
        """Wait for all of the pods to pass the test, and return those that do not."""
        deadline = now() + seconds
        while True:
            late = [pod for pod in pods if not test(pod)]
            if not late or now() >= deadline:
                return late
            self.poll(late)
            yield from sleep(STEP)

    def dismiss(self, pods: list[Pod], message: tuple[int, int]) -> None:
        self.crew = [pod for pod in self.crew if pod not in pods]
        for pod in pods:
            pod.dismiss(message)

    def bench(self, pods: list[Pod]) -> None:
        self.benched.update(pods)
        for pod in pods:
            say(f"{pod.address} sits this mission out")

    def load(self) -> Task:
        if self.crew:
            return False
        if not bug("benched-for-good"):
            self.benched.clear()
        return (yield from self.load_on([pod for pod in self.pods if pod not in self.benched]))

    def load_on(self, pods: list[Pod]) -> Task:
        # Each round that fails benches a pod, so the rounds come to an end.
        while pods:
            for pod in pods:
                pod.doubt()
            late = yield from self.until(pods, Pod.ready, STATE_TIME * 1.25)
            pods = [pod for pod in pods if pod not in late]
            self.crew = list(pods)
            egg = make_egg(self.pods if bug("egg-lists-site") else pods)
            for pod in pods:
                pod.send_egg(egg)
            # The state decides, because an egg can load with a late EggAck or none.
            late = yield from self.until(pods, lambda pod: pod.state == LOADED, STATE_TIME)
            if not late:
                break
            # A pod that is still loading may only be waiting for a peer that has gone.
            self.bench([pod for pod in late if pod.state != LOADING] or late)
            if bug("no-reload"):
                self.dismiss(late, ABORT)
                break
            self.dismiss(pods, ABORT)
            pods = [pod for pod in pods if pod not in self.benched]
        return bool(self.crew)

    def run(self) -> Task:
        if self.flying or not self.crew:
            return False
        if not bug("run-trusts-load"):
            yield from self.check_crew()
        self.flying = bool(self.crew)
        sent: dict[Pod, float] = {}

        def running(pod: Pod) -> bool:
            if pod.state == LOADED and now() - sent.get(pod, 0.0) >= REPLY_TIME:
                sent[pod] = now()
                pod.command(RUN)
            return pod.state == RUNNING

        late = yield from self.until(self.crew, running, STATE_TIME * 1.5)
        self.bench(late)
        self.dismiss(late, ABORT)
        self.flying = bool(self.crew)
        return self.flying

    def check_crew(self) -> Task:
        """Load again without any pod that has fallen out since Load."""
        crew = self.crew
        for pod in crew:
            pod.doubt()
        late = yield from self.until(crew, lambda pod: pod.state == LOADED, STATE_TIME)
        if late:
            self.bench(late)
            self.dismiss(crew, ABORT)
            yield from self.load_on([pod for pod in crew if pod not in late])

    def stop(self) -> Task:
        crew, self.flying = self.crew, False
        self.dismiss(crew, STOP)
        late = yield from self.until(crew, lambda pod: pod.state == IDLE, STATE_TIME * 1.5)
        return bool(crew) and not late
