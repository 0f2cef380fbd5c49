"""Starting or reaching a server, and choosing its pods."""

import json
import os
import socket
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import fields
from typing import Any
from urllib.parse import urlsplit

import grpc
from google.protobuf.message import Message
from typing_extensions import Self

from . import _leases, _programs
from ._connection import Access, Connection, File
from ._errors import VpodError
from ._messages import build
from ._pods import PodHandle, PodSet
from ._selection import Member, Scope, Selection
from ._words import Duration
from .v1.fleet_service_pb2 import ListPodsRequest
from .v1.lease_service_pb2 import AcquireLeaseRequest

__tracebackhide__ = True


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

    @property
    def channel(self) -> grpc.Channel:
        """For the stubs of `vpod.v1`. Unlike `call`, it adds no token and no lease."""
        return self._only_server("channel").channel

    def pod(self, number: int) -> PodHandle:
        """One pod. Under a lease, and in the fixture, pod n is the nth pod given."""
        return PodHandle(self._select([number]))

    def pods(self, *numbers: int) -> PodSet:
        """These pods, or with no numbers all."""
        return PodSet(self._select(numbers or self._pods))

    def call(self, request: Message) -> Any:
        """Makes the call that takes this request of `vpod.v1`. A stream is an iterator."""
        return self._only_server("call").call(request)

    def vpodctl(self, *words: File | float) -> str:
        """Runs vpodctl on the same server, and returns its output. A failure raises."""
        first = self._servers[0]
        variables = os.environ if first.name else _programs.environment(first.access)
        texts = [str(it) if isinstance(it, int | float) else it for it in words]
        return _programs.vpodctl(texts, variables)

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

    def _select(self, numbers: Iterable[int]) -> Selection:
        for number in numbers:
            if number not in self._pods:
                known = ", ".join(map(str, list(self._pods)[:20]))
                cause = f"there is no pod {number!r}; the pods are {known}"
                if self._servers[0].access.lease:
                    cause += ", all that the lease has (see its count)"
                raise VpodError(cause, "not_found", "POD_NOT_FOUND")
        return Selection([self._pods[it] for it in numbers], self._scope)

    def _only_server(self, what: str) -> Connection:
        if len(self._servers) > 1:
            raise ValueError(f"{what} needs one server, and this lease spans several")
        return self._servers[0]


def client_of(servers: list[Connection], ends: ExitStack) -> Client:
    """Takes over `ends` if it succeeds."""
    members = [it for server in servers for it in list_members(server)]
    is_leased = servers[0].access.lease
    pods = dict(enumerate(members, 1)) if is_leased else {it.number: it for it in members}
    return Client(servers, pods, Scope(ends.pop_all()))


def reach(accesses: dict[str, Access], ends: ExitStack) -> Client:
    servers = []
    for name, access in accesses.items():
        servers.append(Connection(access, name))
        ends.callback(servers[-1].channel.close)
    return client_of(servers, ends)


def start(
    pods: int | None = None,
    *,
    speed: float | None = None,
    seed: int | None = None,
    config: File | None = None,
) -> Client:
    """Starts a server of its own, with as many pods as the config file has, or else eight."""
    pods = 8 if pods is None and config is None else pods
    flags = {"pods": pods, "speed": speed, "seed": seed, "config": config and os.fspath(config)}
    with ExitStack() as ends:
        return reach({"": ends.enter_context(_programs.server(flags))}, ends)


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
    accesses = {"": access}
    if not server and (several := os.environ.get("VPOD_LEASED_SERVERS")):
        keys = "server", "lease", "token-file", "ca", "client-cert", "client-key"
        accesses = {it["name"]: Access(*map(it.get, keys)) for it in json.loads(several)}
    elif not server:
        for name in (it.name for it in fields(access) if not getattr(access, it.name)):
            setattr(access, name, os.environ.get(f"VPOD_{name.upper()}"))
        access.server = access.server or "127.0.0.1:7501"
    with ExitStack() as ends:
        return reach(accesses, ends)
