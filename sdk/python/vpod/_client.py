"""Starting or reaching a server, and choosing its pods."""

import json
import os
import socket
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import grpc
from google.protobuf.message import Message
from typing_extensions import Self

from . import _leases, _programs
from ._commands import CommandResult, RunningConsole, in_seconds, result_of
from ._connection import Access, Connection, File, open_channel
from ._errors import VpodError
from ._messages import build
from ._own_server import OwnServer
from ._pods import PodHandle, PodSet
from ._process import Process
from ._selection import Member, Scope, Selection, pods_request
from ._site import read_address, read_key
from ._words import Duration
from .v1.fleet_service_pb2 import ListPodsRequest
from .v1.lease_service_pb2 import AcquireLeaseRequest

__tracebackhide__ = True

SHOWN_PODS = 20


def list_members(server: Connection) -> Iterator[Member]:
    request = ListPodsRequest()
    while True:
        page = server.call(request)
        for pod in page.pods:
            address = pod.address
            if address == "0.0.0.0":
                address = socket.gethostbyname(urlsplit(f"//{server.address}").hostname or "")
            yield Member(server, pod.number, address)
        request.page_token = page.next_page_token
        if not request.page_token:
            return


class Client:
    """The pods that `start`, `connect` or `lease` found. `close`, or `with`, ends its use."""

    def __init__(self, servers: list[Connection], pods: dict[int, Member], scope: Scope) -> None:
        self._servers, self._pods, self._scope = servers, pods, scope

    @property
    def addresses(self) -> list[str]:
        """Where a console finds the pods, in their order."""
        return [it.address for it in self._pods.values()]

    @property
    def server(self) -> str:
        """The address of the API and of the live display, as --server takes it."""
        return ",".join(it.access.server for it in self._servers)

    @property
    def seed(self) -> int:
        """The seed of the first server. The same seed gives the same faults."""
        return int(self._servers[0].about.seed)

    @cached_property
    def channel(self) -> grpc.Channel:
        """For the stubs of `vpod.v1`. Unlike `call`, it adds no token and no lease."""
        server = self._only_server("channel")
        # Not the one that the client calls on, since a test may close it.
        channel = open_channel(server.access, server.address)
        self._scope.ends.callback(channel.close)
        return channel

    def pod(self, number: int) -> PodHandle:
        """One pod. Under a lease, and in the fixture, pod n is the nth of its pods."""
        return PodHandle(self._select([number]))

    def pods(self, *numbers: int | Iterable[int]) -> PodSet:
        """These pods, as in `pods(1, 2)` or `pods([1, 2])`. With no argument, all."""
        chosen: list[int] = []
        for it in numbers or [self._pods]:
            if isinstance(it, Iterable) and not isinstance(it, str):
                chosen += it
            else:
                chosen.append(it)
        return PodSet(self._select(chosen))

    def call(self, request: Message) -> Any:
        """Makes the call that takes this request of `vpod.v1`. A stream is an iterator."""
        return self._only_server("call").call(request)

    def vpodctl(self, *words: File | float) -> str:
        """Runs vpodctl on the same server, and returns its output. A failure raises."""
        texts = [str(it) if isinstance(it, int | float) else it for it in words]
        return _programs.vpodctl(texts, self._servers[0].variables, self._scope.failed_commands)

    def run_command(
        self,
        command: Sequence[File | float],
        *,
        within: Duration = 60,
        check: bool = True,
        cwd: File | None = None,
        env: Mapping[str, str] | None = None,
    ) -> CommandResult:
        """Runs a command with the pods' variables, and then ends all that it has left running.

        It raises if the command outlasts `within` or, with `check`, does not exit with 0.
        """
        seconds = in_seconds(within)
        process = self._start(command, cwd, env)
        self._scope.commands.append(process)
        process.wait(seconds, stop=True)
        result = result_of(process, seconds)
        if check and result.exit_code != 0:
            raise VpodError(process.state["summary"])
        return result

    def start_console(
        self,
        command: Sequence[File | float],
        *,
        cwd: File | None = None,
        env: Mapping[str, str] | None = None,
    ) -> RunningConsole:
        """Starts a console with the pods' variables. It ends with the test, or this client."""
        process = self._start(command, cwd, env)
        process.must_stay = True
        self._scope.consoles.append(process)
        return RunningConsole(process)

    def lease(
        self,
        count: int = 1,
        *,
        within: Duration | None = None,
        ttl: Duration = 15,
        wipe: bool = False,
        holder: str | None = None,
    ) -> "Client":
        """Takes free pods, and renews the lease until the client that it returns is closed."""
        holder = holder or f"Python (process {os.getpid()})"
        values = {"count": count, "timeout": within, "ttl": ttl, "wipe": wipe, "holder": holder}
        request = build(AcquireLeaseRequest, **values)
        with ExitStack() as ends:
            leased = ends.enter_context(_leases.hold(self._only_server("lease"), request))
            # The lease needs this client's channel, so it keeps it, and does not outlast it.
            ends.callback(lambda: self)
            return self._scope.ends.enter_context(client_of([leased], ends))

    def close(self) -> None:
        """Ends the connection, and the server or the lease if it is this client's own."""
        self._scope.ends.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{len(self._pods)} pods at {self.server}>"

    def _start(
        self, command: Sequence[File | float], cwd: File | None, env: Mapping[str, str] | None
    ) -> Process:
        if isinstance(command, str):
            raise TypeError("a command is a list of words, such as ['dotnet', 'MyConsole.dll']")
        consoles = [it for it in self._scope.consoles if it.must_stay]
        request = pods_request(self._pods.values(), self._servers) | {
            "words": [str(it) if isinstance(it, int | float) else it for it in command],
            "consoleId": consoles[-1].state["processId"] if consoles else None,
        }
        process = Process(request, env or {}, cwd)
        # A weak reference lets go of the output of a command that is long over.
        self._scope.ends.callback(close_if_alive, weakref.ref(process))
        return process

    def _ask_vpodctl(self, operation: str, **request: object) -> Any:
        pods = pods_request(self._pods.values(), self._servers)
        return _programs.ask_vpodctl(operation, pods | request)

    def _select(self, numbers: list[int]) -> Selection:
        for number in numbers:
            if not isinstance(number, int):
                raise TypeError(f"a pod's number is an int, and {number!r} is not")
            if number not in self._pods:
                known = ", ".join(map(str, list(self._pods)[:SHOWN_PODS])) or "none"
                if len(self._pods) > SHOWN_PODS:
                    known += f" and {len(self._pods) - SHOWN_PODS} more"
                cause = f"there is no pod {number}; this client's pods are {known}"
                if self._scope.why_no_more_pods:
                    cause += f", {self._scope.why_no_more_pods}"
                raise VpodError(cause, "not_found", "POD_NOT_FOUND")
        return Selection([self._pods[it] for it in numbers], self._servers, self._scope)

    def _only_server(self, what: str) -> Connection:
        if len(self._servers) > 1:
            raise ValueError(f"{what} needs one server, and this lease spans several")
        return self._servers[0]


def close_if_alive(reference: "weakref.ref[Process]") -> None:
    if process := reference():
        process.close()


def client_of(servers: list[Connection], ends: ExitStack, own: OwnServer | None = None) -> Client:
    """Takes over `ends` if it succeeds."""
    members = [it for server in servers for it in list_members(server)]
    is_leased = servers[0].access.lease
    pods = dict(enumerate(members, 1)) if is_leased else {it.number: it for it in members}
    limit = "all that the lease has (see its count)" if is_leased else ""
    return Client(servers, pods, Scope(ends.pop_all(), own_server=own, why_no_more_pods=limit))


def reach(accesses: dict[str, Access], ends: ExitStack, own: OwnServer | None = None) -> Client:
    servers = []
    for name, access in accesses.items():
        servers.append(Connection(access, name))
        ends.callback(servers[-1].channel.close)
    return client_of(servers, ends, own)


def start(
    pods: int | None = None,
    *,
    speed: float | None = None,
    seed: int | None = None,
    config: File | None = None,
    bind: str | None = None,
    key: bytes | str | None = None,
) -> Client:
    """Starts a server of its own, with as many pods as the config file has, or else eight.

    `bind` is the address of pod 1, and it waits until no other test has the pods' addresses. With
    `key`, the pods start provisioned.
    """
    pods = 8 if pods is None and config is None else pods
    config = config and os.path.expanduser(config)
    with ExitStack() as ends:
        flags = {"pods": pods, "speed": speed, "seed": seed, "config": config}
        flags["owned-bind"] = None if bind is None else read_address(bind)
        server = OwnServer(flags, None if key is None else read_key(key))
        ends.enter_context(server.running())
        return reach({"": server.wait_until_ready()}, ends, server)


def connect(
    server: str | None = None,
    *,
    lease: str | None = None,
    token_file: File | None = None,
    ca: File | None = None,
    client_cert: File | None = None,
    client_key: File | None = None,
) -> Client:
    """Reaches a running server, such as "127.0.0.1:7501".

    With no server, whatever is not given comes from vpodctl's variables, as `lease run` sets them.
    """
    access = Access(server or "", lease, token_file, ca, client_cert, client_key)
    if not server and (several := os.environ.get("VPOD_LEASED_SERVERS")):
        keys = "server", "lease", "token-file", "ca", "client-cert", "client-key"
        accesses = {it["name"]: Access(*map(it.get, keys)) for it in json.loads(several)}
    else:
        access = access if server else access.completed_from_variables()
        accesses = {"": access}
    if "=" in (access.lease or ""):
        raise ValueError("this lease spans several servers, which needs `vpodctl lease run`")
    with ExitStack() as ends:
        return reach(accesses, ends)
