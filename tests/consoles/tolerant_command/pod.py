"""The steps of a mission on one pod. Each raises if the pod cannot be brought through it."""

import time
from collections.abc import Iterator

from bugs import bug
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
from support import PAUSE, REPLY_TIME, STATE_TIME, TROUBLE, Deadline, Fault, say


class StillLoading(Fault):
    """The pod has its egg, and may only be waiting for a faulty peer."""


class Pod:
    def __init__(self, address: str, seat: int) -> None:
        self.address = address
        self.seat = seat
        self.game = Game(address)
        self.sat_out = False
        self.loaded = False
        # This is true from the sending of an egg until the pod is known to be rid of it.
        self.engaged = False

    def __str__(self) -> str:
        return self.address

    def watch(self, deadline: Deadline) -> Iterator[int | None]:
        """Yields the pod's state until the deadline, or None when it gives no answer."""
        while not deadline.passed():
            try:
                state = self.game.state()
            except TROUBLE:
                state = None
            yield state
            time.sleep(PAUSE)

    def order(self, message: tuple[int, int]) -> bool:
        try:
            self.game.send(message, bytes(4) if message == STOP else b"")
        except OSError as error:
            say(f"{self}: {error}")
            return False
        return True

    def wind_down(self, message: tuple[int, int]) -> None:
        """Sends Stop or Abort, and repeats it while the pod shows no sign of having heard."""
        # A pod that may hold an egg is told at once, since its answers may be lost or wrong.
        told = self.engaged and self.order(message)
        repeat = Deadline(REPLY_TIME / 2 if told else 0)
        for state in self.watch(Deadline(STATE_TIME)):
            if state == IDLE and (told or not self.engaged):
                self.engaged = self.loaded = False
                return
            heard = message == STOP and state in (ENDING, ABORTING)
            if state is not None and not heard and repeat.passed():
                told = self.order(message)
                repeat = Deadline(REPLY_TIME / 2)
        raise Fault("it does not come back to wait for an egg")

    def clear(self) -> None:
        self.wind_down(ABORT)

    def prepare(self) -> None:
        if bug("reload-skips-loaded") and self.loaded:
            return
        self.clear()
        if self.game.title != RED_PLANET:
            raise Fault("it reports another game")

    def load(self, egg: bytes) -> None:
        if bug("reload-skips-loaded") and self.loaded:
            return
        self.engaged = True
        self.game.send_egg(egg)
        deadline = Deadline(STATE_TIME)
        taken_by = Deadline(REPLY_TIME)
        state = None
        for state in self.watch(deadline):
            if state == LOADED:
                # The state proves the load, so a lost EggAck does not matter.
                if bug("resend-without-ack") and not self.game.acknowledged:
                    self.game.send_egg(egg)
                    continue
                self.loaded = True
                return
            if state == IDLE and taken_by.passed():
                break
            if bug("deadline-renewed") and state == LOADING:
                deadline.end = time.monotonic() + STATE_TIME
        if state == LOADING:
            raise StillLoading("it is still loading")
        raise Fault("it did not load the egg")

    def confirm(self, wanted: int) -> None:
        wrong = 0
        for state in self.watch(Deadline(STATE_TIME)):
            if state == wanted:
                return
            # A single odd answer may have been damaged on its way.
            wrong += state is not None
            if wrong == 3:
                break
        self.loaded = False
        raise Fault(f"it is no longer in state {wanted}")

    def launch(self) -> None:
        self.loaded = False
        repeat = Deadline(REPLY_TIME / 2 if self.order(RUN) else 0)
        for state in self.watch(Deadline(STATE_TIME)):
            if state == RUNNING:
                return
            if state == LOADED and repeat.passed():
                self.order(RUN)
                repeat = Deadline(REPLY_TIME / 2)
        raise Fault("it did not launch")

    def stop(self, last: bool) -> None:
        if bug("stop-unconfirmed") and last:
            self.order(STOP)
            self.engaged = False
            return
        try:
            self.wind_down(STOP)
        except Fault:
            self.clear()
