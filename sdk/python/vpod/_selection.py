"""Pods of one server, or of the several that a lease spans."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.message import Message

from . import _programs
from ._connection import Connection
from ._messages import build
from ._own_server import OwnServer
from ._process import Process
from .v1.common_pb2 import PodSelector

__tracebackhide__ = True


@dataclass(frozen=True)
class Member:
    server: Connection
    number: int
    address: str


@dataclass(frozen=True)
class Scope:
    """What a client shares with all that it hands out, which so keeps its server or lease alive."""

    ends: ExitStack
    # In a fixture, the test's start: for the log and traces, and for Verify without a restore.
    start: str | None = None
    verify_start: str | None = None
    # A new server's log counts from its start, where its adapter may have said what is wrong.
    server_log_start: str | None = None
    own_server: OwnServer | None = None
    # The end of the message about a pod that the client does not have.
    why_no_more_pods: str = ""
    # What the last runs of vpodctl that failed have printed, for a failed test's trace.
    failed_commands: deque[str] = field(default_factory=lambda: deque(maxlen=20))
    # The last commands that a test has started, and every console, for a failed test's report.
    commands: deque[Process] = field(default_factory=lambda: deque(maxlen=20))
    consoles: list[Process] = field(default_factory=list)


class Selection:
    def __init__(self, members: Sequence[Member], servers: list[Connection], scope: Scope) -> None:
        """`servers` are all of the client's, since a rule may look at pods that are not chosen."""
        if not members:
            raise ValueError("there is no pod to choose")
        self.members = members
        self.servers = servers
        self.scope = scope
        self.parts: dict[Connection, PodSelector] = {}
        for it in members:
            self.parts.setdefault(it.server, PodSelector()).numbers.append(it.number)
        # Then vpodctl does what needs the events of all the servers.
        self.is_of_lab = len(servers) > 1

    def on_each(self, work: Callable[[Connection, PodSelector], Any]) -> list[Any]:
        """All at once, and a server that fails holds back no other."""
        if len(self.parts) == 1:
            return [work(*self.only_part(""))]
        with ThreadPoolExecutor(len(self.parts)) as pool:
            outcomes = [pool.submit(work, *part) for part in self.parts.items()]
        return [it.result() for it in outcomes]

    def call(self, kind: type[Message], after: str | None = None, **values: Any) -> list[Any]:
        def work(server: Connection, pods: PodSelector) -> Any:
            cursor = position(after, server)
            return server.call(build(kind, pods=pods, after_cursor=cursor, **values))

        return self.on_each(work)

    def command(self, kind: type[Message], **values: Any) -> str:
        return self.cursor_of(self.call(kind, **values))

    def cursor_of(self, responses: Sequence[Any]) -> str:
        parts = zip(self.parts, responses, strict=True)
        return ",".join(f"{server.name}={it.cursor}".lstrip("=") for server, it in parts)

    def only_part(self, what: str) -> tuple[Connection, PodSelector]:
        if len(self.parts) > 1:
            raise ValueError(f"{what} needs pods of one server, and these are on several")
        return next(iter(self.parts.items()))

    def ask_vpodctl(self, operation: str, **request: object) -> Any:
        return _programs.ask_vpodctl(operation, pods_request(self.members, self.servers) | request)


def pods_request(members: Iterable[Member], servers: list[Connection]) -> dict[str, object]:
    """The part that each request to `vpodctl sdk` has."""
    accesses = []
    for server in servers:
        access = {key.replace("_", "-"): it or None for key, it in vars(server.access).items()}
        accesses.append(access | {"name": server.name or None})
    pods = [{"serverIndex": servers.index(it.server), "number": it.number} for it in members]
    return {"servers": accesses, "pods": pods}


def position(cursor: str | None, server: Connection) -> str | None:
    """A cursor of several servers has NAME=CURSOR for each."""
    parts = dict(it.split("=", 1) for it in (cursor or "").split(",") if "=" in it)
    return parts.get(server.name, cursor)
