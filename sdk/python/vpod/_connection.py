"""Calls on one server."""

import copy
import json
import os
import threading
from collections.abc import Generator
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from ._errors import VpodError, from_grpc
from ._real_time import monotonic
from ._words import VERSION
from .v1.server_service_pb2 import GetServerRequest

__tracebackhide__ = True

File = str | os.PathLike[str]
DEFAULT_SERVER = "127.0.0.1:7501"
# Beyond the time for which a request asks to wait.
TIMEOUT = 30.0
# Windows does not interrupt a wait for Ctrl+C, so no wait is longer than this.
WAIT_STEP = 0.1
OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
]


@dataclass
class Access:
    """The way to one server, in the words of vpodctl's flags."""

    server: str
    lease: str | None = field(default=None, repr=False)
    token_file: File | None = None
    ca: File | None = None
    client_cert: File | None = None
    client_key: File | None = None

    def __post_init__(self) -> None:
        # vpodctl reads these files again, perhaps after a test has changed the folder.
        for name in "token_file", "ca", "client_cert", "client_key":
            if path := getattr(self, name):
                setattr(self, name, os.path.abspath(path))

    def completed_from_variables(self) -> "Access":
        """Returns a copy that takes from vpodctl's variables whatever this one lacks."""
        values: dict[str, Any] = {
            name: it or os.environ.get(f"VPOD_{name.upper()}") for name, it in vars(self).items()
        }
        return Access(**values | {"server": values["server"] or DEFAULT_SERVER})


# Those by which vpodctl finds its servers.
VARIABLES = ["VPOD_LAB", *(f"VPOD_{it.name.upper()}" for it in fields(Access))]


def check_version(address: str, server_version: str) -> None:
    """An older server would pass over the fields that it does not know, and report success."""
    major, minor = map(int, VERSION.split(".")[:2])
    if tuple(map(int, server_version.split(".")[:2])) < (major, minor):
        old = f"the server at {address} is vPOD {server_version}, which is too old"
        raise VpodError(f"{old}; update it to {major}.{minor} or later", "unimplemented")


def method_of(request: Message) -> Any:
    for service in request.DESCRIPTOR.file.services_by_name.values():
        for method in service.methods:
            if method.input_type.name == request.DESCRIPTOR.name:
                return method
    raise TypeError(f"{request.DESCRIPTOR.name} is the request of no call")


def open_channel(access: Access, address: str) -> grpc.Channel:
    if not access.ca:
        if access.server.startswith("https://") or access.client_cert:
            raise ValueError("TLS needs ca: the server's certificate, or its issuer's")
        return grpc.insecure_channel(address, OPTIONS)
    files = access.ca, access.client_key, access.client_cert
    pems = [Path(it).read_bytes() if it else None for it in files]
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(*pems), OPTIONS)


class Connection:
    def __init__(self, access: Access, name: str = "") -> None:
        """Only one of a lease's several servers has a name."""
        self.access, self.name = access, name
        self.address = access.server.split("://")[-1].rstrip("/")
        # A test may change the variables later, as for its console.
        self._lab_variables = {it: os.environ.get(it, "") for it in VARIABLES}
        self._token = ""
        if access.token_file:
            data = Path(access.token_file).read_bytes()
            self._token = data.decode(json.detect_encoding(data)).strip()
        self.channel = open_channel(access, self.address)
        try:
            self.about = self.call(GetServerRequest())
            check_version(self.address, self.about.version)
        except BaseException:
            # Nobody else can close the channel, which would go on reconnecting.
            self.channel.close()
            raise

    @property
    def variables(self) -> dict[str, str]:
        """For a vpodctl that is to reach this server, or all of its lease's, and no other."""
        if self.name:
            return self._lab_variables
        values = vars(self.access).items()
        return {"VPOD_LAB": ""} | {f"VPOD_{key.upper()}": os.fspath(it or "") for key, it in values}

    def with_lease(self, token: str) -> "Connection":
        other = copy.copy(self)
        other.access = replace(self.access, lease=token)
        return other

    def call(self, request: Message) -> Any:
        if method_of(request).server_streaming:
            return self.stream(request, None)
        wait = getattr(request, "timeout", None)
        deadline = monotonic() + TIMEOUT + (wait.ToTimedelta().total_seconds() if wait else 0)
        response = self._begin(request)
        done = threading.Event()
        response.add_done_callback(lambda _: done.set())
        try:
            while not done.wait(WAIT_STEP):
                if monotonic() > deadline:
                    raise self._silence()
            return response.result()
        except grpc.RpcError as error:
            raise from_grpc(error, self.address) from None
        finally:
            response.cancel()

    def stream(self, request: Message, timeout: float | None) -> Generator[Any, None, None]:
        responses = self._begin(request)
        timer = threading.Timer(timeout or 0, responses.cancel)
        timer.daemon = True
        if timeout is not None:
            timer.start()
        try:
            yield from responses
        except grpc.RpcError as error:
            if responses.cancelled():
                raise self._silence() from None
            raise from_grpc(error, self.address) from None
        finally:
            timer.cancel()
            responses.cancel()

    def _silence(self) -> VpodError:
        cause = f"no answer from {self.address}: it was silent for too long"
        return VpodError(cause, "deadline_exceeded")

    def _begin(self, request: Message) -> Any:
        """gRPC gets no time limit, since it would add it to a time that a test may have frozen."""
        method = method_of(request)
        begin = self.channel.unary_stream if method.server_streaming else self.channel.unary_unary
        call = begin(
            f"/{method.containing_service.full_name}/{method.name}",
            type(request).SerializeToString,
            GetMessageClass(method.output_type).FromString,
        )
        headers = {"authorization": self._token and f"Bearer {self._token}"}
        headers["vpod-lease"] = self.access.lease or ""
        metadata = tuple(it for it in headers.items() if it[1])
        if isinstance(call, grpc.UnaryUnaryMultiCallable):
            return call.future(request, metadata=metadata)
        return call(request, metadata=metadata)
