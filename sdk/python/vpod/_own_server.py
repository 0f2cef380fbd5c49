"""A vpod-server that ends with its owner."""

import json
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any

from ._connection import TIMEOUT, WAIT_STEP, Access
from ._errors import VpodError, warn_of
from ._programs import start_detached
from ._real_time import monotonic

__tracebackhide__ = True

SHOWN_LINES = 40
# How long a server that has stopped answering gets to end, and its last output to arrive.
EXIT_SECONDS = 1.0

# The garbage collector would close a process's handle on Windows before its owner could stop it.
_RUNNING: set[object] = set()


class OwnServer:
    def __init__(self, flags: Mapping[str, object], key: bytes | None) -> None:
        words = ["--owned", *(f"--{name}={it}" for name, it in flags.items() if it is not None)]
        # That variable is vpodctl's too, and then names the token of another server.
        variables = {"VPOD_TOKEN_FILE": ""}
        if key is not None:
            # Other users can read a command line, but not the variables.
            variables["VPOD_KEY"] = key.hex()
        # Such a server exits when its input closes, also if the tests are killed.
        self._process = start_detached("vpod-server", words, variables)
        # A server that waits for its addresses has a time limit of its own.
        self._may_wait = flags.get("owned-bind") is not None
        self._messages: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        # This is set once another server waits for the addresses, or this one has ended.
        self.addresses_wanted = threading.Event()
        # One line more than is shown tells whether any were left out.
        self._last_lines: deque[str] = deque(maxlen=SHOWN_LINES + 1)
        # The threads have no reference to the server, so that one which nobody holds still ends.
        outputs = self._process.stdout, self._messages, self.addresses_wanted
        threading.Thread(target=read_messages, args=outputs, daemon=True).start()
        errors = self._process.stderr, self._last_lines
        self._reader = threading.Thread(target=keep_lines, args=errors, daemon=True)
        self._reader.start()

    def wait_until_ready(self) -> Access:
        deadline = monotonic() + TIMEOUT
        while self._may_wait or monotonic() < deadline:
            with suppress(queue.Empty):
                message = self._messages.get(timeout=WAIT_STEP)
                if message is None:
                    break
                if "warning" in message:
                    warn_of([message["warning"]])
                if ready := message.get("ready"):
                    return Access(ready["listen"], token_file=ready["tokenFile"])
        cause = "\n".join(self._printed()).strip()
        if not cause:
            code = self._exit_code_within(EXIT_SECONDS)
            cause = "it is not ready" if code is None else f"it has exited with {code}"
        raise VpodError(f"the server did not start: {cause}")

    def describe_exit(self) -> list[str]:
        """Lines for a report. There are none if the server still runs."""
        printed = self._printed()
        code = self._exit_code_within(EXIT_SECONDS)
        if code is None:
            return []
        return [f"The server has exited with {code}. It printed:", *(f"  {it}" for it in printed)]

    @contextmanager
    def running(self) -> Iterator[None]:
        """As a generator, it also ends the server of a client that is dropped and never closed."""
        _RUNNING.add(self._process)
        try:
            yield
        finally:
            self._stop()
            _RUNNING.discard(self._process)

    def _stop(self) -> None:
        # A forked child of the tests may hold the input open, and so on Unix it gets a signal.
        if os.name == "posix":
            self._process.terminate()
        assert self._process.stdin
        self._process.stdin.close()
        self._exit_code_within(TIMEOUT)
        self._process.kill()
        self._process.wait()

    def _exit_code_within(self, seconds: float) -> int | None:
        """Popen's own time limit never ends while a test freezes time."""
        deadline = monotonic() + seconds
        while self._process.poll() is None and monotonic() < deadline:
            time.sleep(0.001)
        return self._process.returncode

    def _printed(self) -> list[str]:
        self._reader.join(EXIT_SECONDS)
        lines = list(self._last_lines)
        if len(lines) > SHOWN_LINES:
            lines[0] = "(earlier lines are left out)"
        return lines


def read_messages(
    pipe: IO[str], messages: queue.SimpleQueue[dict[str, Any] | None], wanted: threading.Event
) -> None:
    """server/startup/owner.rs describes the messages. None follows the last."""
    with pipe:
        for message in map(json.loads, pipe):
            messages.put(message)
            if "addressesWanted" in message:
                wanted.set()
    messages.put(None)
    wanted.set()


def keep_lines(pipe: IO[str], lines: deque[str]) -> None:
    with pipe:
        for line in pipe:
            lines.append(line.rstrip())
