"""A test's command, which `vpodctl sdk command` runs and ends."""

import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from . import _programs
from ._connection import File
from ._errors import VpodError

__tracebackhide__ = True


class Process:
    """`state` is the last answer about the command. client/report/command.rs describes it."""

    def __init__(
        self, request: Mapping[str, object], variables: Mapping[str, str], folder: File | None
    ) -> None:
        words = _programs.sdk_words("command")
        self._vpodctl = _programs.start_detached("vpodctl", words, variables, folder)
        self._lock = threading.RLock()
        self._has_ended = False
        self.state: dict[str, Any] = {}
        # This is true for a console until the test has stopped it, or has seen its end.
        self.must_stay = False
        self._ask(request)

    def wait(self, seconds: float, *, stop: bool) -> None:
        """Waits for the command's end. With `stop`, it is ended once the time is over."""
        with self._lock:
            if not self._has_ended:
                self._ask({"waitSeconds": seconds, "stop": stop})
            if stop or self.state["exitCode"] is not None:
                self.close()

    def look(self) -> dict[str, Any]:
        """Returns the present state, or the last one if another thread is waiting for the next."""
        if self._lock.acquire(blocking=False):
            try:
                self.wait(0, stop=False)
            finally:
                self._lock.release()
        return self.state

    def close(self) -> None:
        """Returns once the command has ended, with all that it has started."""
        assert self._vpodctl.stdin and self._vpodctl.stdout
        # The end of its input also ends the wait of another thread.
        with suppress(OSError):
            self._vpodctl.stdin.close()
        # A forked child of the tests may hold the input open, and so on Unix it gets a signal.
        if os.name == "posix":
            self._vpodctl.terminate()
        with self._lock:
            if self._has_ended:
                return
            self._has_ended = True
            with self._vpodctl:
                last_lines = self._vpodctl.stdout.readlines()
            if last_lines and self.state.get("exitCode") is None:
                # An interrupted wait may have left half of a line.
                with suppress(ValueError, VpodError):
                    self.state = _programs.read_answer(last_lines[-1])["command"]

    def _ask(self, request: Mapping[str, object]) -> None:
        assert self._vpodctl.stdin and self._vpodctl.stdout and self._vpodctl.stderr
        try:
            # If vpodctl has gone, its output says why.
            with suppress(OSError, ValueError):
                self._vpodctl.stdin.write(_programs.request_line(request))
                self._vpodctl.stdin.flush()
            line = self._vpodctl.stdout.readline()
            if not line:
                cause = self._vpodctl.stderr.read().strip()
                raise VpodError(f"the vpodctl that runs the command has ended. {cause}".strip())
            self.state = _programs.read_answer(line)["command"]
        except BaseException:
            # A test's timeout can interrupt the wait, and must leave no process behind.
            self.close()
            raise
