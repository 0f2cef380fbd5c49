"""The report of a failed test, and its trace."""

import os
import re
import secrets
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ._client import Client
from ._connection import Connection
from ._errors import VpodError
from ._pods import PodSet
from ._redaction import Redactor
from ._selection import position
from .v1.server_service_pb2 import GetServerLogRequest

__tracebackhide__ = True

SHOWN_EVENTS = 40
FAULTY_PODS = 4
EVENTS_OF_EACH = 10
SHOWN_LOG_LINES = 40
quote = subprocess.list2cmdline if os.name == "nt" else shlex.join


@dataclass(frozen=True)
class Failure:
    test: str
    message: str
    # What the test printed.
    output: str


class Reporter:
    """Reports the failures of one test. A server that is down costs only its own part."""

    def __init__(self, client: Client, is_given: bool, is_run: bool) -> None:
        self._client = client._without_lease()
        self._is_given = is_given
        self._is_run = is_run
        self._redactor = Redactor(self._client._servers)
        self.has_reported = False

    def redact(self, text: str) -> str:
        return self._redactor.redact(text)

    def report(self, failure: Failure, folder: Path) -> str:
        self.has_reported = True
        # This also finds out which servers do not answer.
        message = self.redact(failure.message)
        lines = list(self._introduction())
        for server in self._client._servers:
            lines += self._server_lines(server)
        text = self.redact("\n".join(lines))
        # `vpodctl run` and `explore` leave their own trace.
        if self._is_run:
            return text
        trace = folder / file_name(self.redact(failure.test))
        return "\n".join([text, *self._save_trace(trace, message, failure.output)])

    def _introduction(self) -> Iterator[str]:
        seed = self._client.seed
        again = "" if self._is_given else f"; --vpod-seed={seed} gives the same faults"
        yield f"The seed was {seed}{again}."
        pods = self._client._pods
        if any(number != it.number or it.server.name for number, it in pods.items()):
            names = ", ".join(name_of(it.server, it.number) for it in pods.values())
            yield f"The test's pods, from 1, have these names in the lab: {names}."

    def _server_lines(self, server: Connection) -> Iterator[str]:
        of_server = f" of {server.name}" if server.name else ""
        error = self._redactor.failures.get(server)
        if error:
            yield f"The secrets{of_server} cannot be hidden: {error}"
        if error and error.code in ("unavailable", "deadline_exceeded"):
            if own_server := self._client._scope.own_server:
                yield from own_server.describe_exit()
            return
        try:
            yield from last_events(self._client, server, of_server)
        except VpodError as unread:
            yield f"The events{of_server} cannot be read: {unread}"
        try:
            yield from server_log(server, self._client._scope.server_log_start, of_server)
        except VpodError as unread:
            yield f"The server's log{of_server} cannot be read: {unread}"

    def _save_trace(self, trace: Path, message: str, printed: str) -> Iterator[str]:
        output = self.redact("\n".join([printed, *self._client._scope.failed_commands]).strip())
        try:
            self._client.pods()._save_trace(trace, None, message, output)
        except (VpodError, OSError) as error:
            # Of a lease's several servers, those that answer are saved.
            outcome = "The trace is not complete" if os.path.exists(trace) else "No trace was saved"
            yield self.redact(f"{outcome}: {error}")
        if os.path.exists(trace):
            yield f"To see the run: vpodctl trace show {quote([str(trace)])}"


def name_of(server: Connection, pod: int) -> str:
    return f"{server.name}/{pod}".lstrip("/")


def last_events(client: Client, server: Connection, of_server: str) -> Iterator[str]:
    def shown(pods: PodSet, limit: int) -> Iterator[str]:
        for it in pods.log(limit=limit):
            seconds = it.clock_elapsed.ToTimedelta().total_seconds()
            yield f"  pod {name_of(server, it.pod)} at {seconds:.3f}s: {it.text}"

    # The test's number for each of the server's.
    numbers = {it.number: key for key, it in client._pods.items() if it.server is server}
    if not numbers:
        return
    pods = client.pods(numbers.values())
    events = list(shown(pods, SHOWN_EVENTS))
    if not events:
        yield f"The pods{of_server} had no events."
        return
    yield f"The last events{of_server}, each at its pod's own time:"
    yield from events
    # A pod that hangs falls silent, so the others' events crowd out its own.
    faulty = sorted({it.pod for it in pods.log(kinds=["fault"])})
    for pod in faulty[:FAULTY_PODS]:
        yield f"The last of pod {name_of(server, pod)}, which had a fault:"
        yield from shown(client.pod(numbers[pod]), EVENTS_OF_EACH)


def server_log(server: Connection, start: str | None, of_server: str) -> Iterator[str]:
    log = server.call(GetServerLogRequest(after_cursor=position(start, server) or ""))
    if not log.lines:
        return
    yield f"The server's log{of_server}:"
    if log.dropped_lines or len(log.lines) > SHOWN_LOG_LINES:
        yield "  (earlier lines are left out)"
    yield from (f"  {it}" for it in log.lines[-SHOWN_LOG_LINES:])


def file_name(test: str) -> str:
    """The random part keeps it apart from every other file, also when a test fails again."""
    plain = re.sub(r"[^A-Za-z0-9_]+", "-", test).strip("-")[:80] or "test"
    return f"{plain}-{secrets.token_hex(4)}.zip"
