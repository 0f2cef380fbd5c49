"""A vpod-server that ends with its owner."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ._connection import TIMEOUT, Access
from ._errors import VpodError
from ._programs import program
from ._real_time import monotonic

__tracebackhide__ = True

KEPT_LINES = 40
# How long a server that has stopped answering gets to end, and its last output to arrive.
EXIT_SECONDS = 1.0

if sys.platform == "win32":
    OWN_CONSOLE = subprocess.CREATE_NO_WINDOW
else:
    OWN_CONSOLE = 0


class OwnServer:
    def __init__(self, flags: Mapping[str, object]) -> None:
        try:
            self._ready_file = Path(tempfile.gettempdir(), f"vpod-{uuid.uuid4().hex}.json")
        except OSError as error:
            cause = f"it needs a temporary folder with free space: {error}"
            raise VpodError(f"the server did not start: {cause}") from None
        command = [program("vpod-server"), "--isolated", "--record"]
        command.append(f"--ready-file={self._ready_file}")
        command += [f"--{name}={it}" for name, it in flags.items() if it is not None]
        self._process = subprocess.Popen(
            command,
            # That variable is vpodctl's too, and then names the token of another server.
            env={name: it for name, it in os.environ.items() if name != "VPOD_TOKEN_FILE"},
            # Such a server exits when its input closes, also if the tests are killed.
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            # A file would lose the cause of a failure if the disk is full.
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            # The terminal's Ctrl+C, as at a debugger's prompt, must not reach it.
            start_new_session=True,
            creationflags=OWN_CONSOLE,
        )
        self._last_lines: deque[str] = deque(maxlen=KEPT_LINES)
        self._reader = threading.Thread(
            target=keep_lines, args=(self._process.stderr, self._last_lines), daemon=True
        )
        self._reader.start()

    def wait_until_ready(self) -> Access:
        deadline = monotonic() + TIMEOUT
        while not self._ready_file.exists():
            if self._process.poll() is not None or monotonic() > deadline:
                cause = "\n".join(self._printed()).strip() or "it is not ready"
                raise VpodError(f"the server did not start: {cause}")
            time.sleep(0.001)
        facts = json.loads(self._ready_file.read_bytes())
        return Access(facts["listen"], token_file=facts["tokenFile"])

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
        try:
            yield
        finally:
            self._stop()

    def _stop(self) -> None:
        # A forked child of the tests may hold the input open, and so on Unix it gets a signal.
        if os.name == "posix":
            self._process.terminate()
        assert self._process.stdin
        self._process.stdin.close()
        self._exit_code_within(TIMEOUT)
        self._process.kill()
        self._process.wait()
        # A server that was killed has left it.
        with suppress(OSError):
            self._ready_file.unlink()

    def _exit_code_within(self, seconds: float) -> int | None:
        """Popen's own time limit never ends while a test freezes time."""
        deadline = monotonic() + seconds
        while self._process.poll() is None and monotonic() < deadline:
            time.sleep(0.001)
        return self._process.returncode

    def _printed(self) -> list[str]:
        self._reader.join(EXIT_SECONDS)
        return list(self._last_lines)


def keep_lines(pipe: IO[str], lines: deque[str]) -> None:
    """It has no reference to the server, so that one which nobody holds still ends."""
    with pipe:
        for line in pipe:
            lines.append(line.rstrip())
