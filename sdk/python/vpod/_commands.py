"""What a test gets of the commands and the consoles that it starts."""

from dataclasses import dataclass
from datetime import timedelta

from typing_extensions import Self

from ._errors import VpodError
from ._process import Process
from ._words import Duration

__tracebackhide__ = True


def in_seconds(time: Duration) -> float:
    seconds = time.total_seconds() if isinstance(time, timedelta) else float(time)
    if not 0 <= seconds < float("inf"):
        raise ValueError(f"within takes a time from 0 on, not {time!r}")
    return seconds


@dataclass(frozen=True)
class CommandResult:
    """A command that has ended by itself."""

    exit_code: int
    """After a signal, it is 128 plus the signal's number."""
    output: str
    """Both of its streams. Of a long output, it has the first and the last 256 KiB."""


def result_of(process: Process, seconds: float) -> CommandResult:
    state = process.state
    if state["exitCode"] is None:
        message = f"The command did not end within {seconds:g} s.\n{state['summary']}"
        raise VpodError(message, "deadline_exceeded")
    return CommandResult(state["exitCode"], state["output"])


class RunningConsole:
    """A console that runs until its test ends. If it ends unnoticed before that, the test fails."""

    def __init__(self, process: Process) -> None:
        self._process = process

    @property
    def process_id(self) -> int:
        """Its id in the system, as for a tool that presses its buttons."""
        return int(self._process.state["processId"])

    def output(self) -> str:
        """What it has printed so far."""
        return str(self._process.look()["output"])

    def wait(self, within: Duration = 30) -> CommandResult:
        """Waits until it exits by itself, and raises if it does not."""
        seconds = in_seconds(within)
        self._process.wait(seconds, stop=False)
        result = result_of(self._process, seconds)
        self._process.must_stay = False
        return result

    def stop(self) -> None:
        """Ends it, and all that it has started. It raises if the console had ended unnoticed."""
        stop_console(self._process)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def stop_console(process: Process) -> None:
    process.wait(0, stop=True)
    was_meant_to_stay, process.must_stay = process.must_stay, False
    if was_meant_to_stay and process.state["exitCode"] is not None:
        message = f"The console ended before its test did.\n{process.state['summary']}"
        raise VpodError(message, "failed_precondition")
