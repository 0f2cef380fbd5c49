"""Calls on one server."""

import copy
import json
import os
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from ._errors import VpodError, from_grpc
from ._words import MISSING_UP_TO
from .v1.server_service_pb2 import GetServerRequest

__tracebackhide__ = True

File = str | os.PathLike[str]
# Beyond the time for which a request asks to wait.
TIMEOUT = 30.0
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
    lease: str | None = None
    token_file: File | None = None
    ca: File | None = None
    client_cert: File | None = None
    client_key: File | None = None


def names_in(message: Message) -> Iterator[str]:
    yield message.DESCRIPTOR.name
    for field, value in message.ListFields():
        yield f"{message.DESCRIPTOR.name}.{field.name}"
        for item in value if field.is_repeated else [value]:
            if field.message_type:
                yield from names_in(item)
            elif field.enum_type and item in field.enum_type.values_by_number:
                yield field.enum_type.values_by_number[item].name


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
        self._token = ""
        if access.token_file:
            data = Path(access.token_file).read_bytes()
            self._token = data.decode(json.detect_encoding(data)).strip()
        self.channel = open_channel(access, self.address)
        self._version: tuple[int, ...] = ()
        self.about = self.call(GetServerRequest())
        self._version = tuple(map(int, self.about.version.split("-")[0].split(".")))

    def with_lease(self, token: str) -> "Connection":
        other = copy.copy(self)
        other.access = Access(**vars(self.access) | {"lease": token})
        return other

    def call(self, request: Message) -> Any:
        if method_of(request).server_streaming:
            return self.stream(request, None)
        wait = getattr(request, "timeout", None)
        timeout = TIMEOUT + (wait.ToTimedelta().total_seconds() if wait else 0)
        try:
            return self._begin(request, timeout)
        except grpc.RpcError as error:
            raise from_grpc(error, self.address) from None

    def stream(self, request: Message, timeout: float | None) -> Generator[Any, None, None]:
        responses = self._begin(request, timeout)
        try:
            yield from responses
        except grpc.RpcError as error:
            raise from_grpc(error, self.address) from None
        finally:
            responses.cancel()

    def _begin(self, request: Message, timeout: float | None) -> Any:
        # An older server would pass over a field that it does not know.
        for name in names_in(request):
            if self._version and self._version <= MISSING_UP_TO.get(name, ()):
                old = f"the server at {self.address} is vPOD {self.about.version}"
                raise VpodError(f"{old}, which is too old for {name}; update it", "unimplemented")
        method = method_of(request)
        begin = self.channel.unary_stream if method.server_streaming else self.channel.unary_unary
        call = begin(
            f"/{method.containing_service.full_name}/{method.name}",
            type(request).SerializeToString,
            GetMessageClass(method.output_type).FromString,
        )
        headers = {"authorization": self._token and f"Bearer {self._token}"}
        headers["vpod-lease"] = self.access.lease or ""
        return call(request, timeout, tuple(it for it in headers.items() if it[1]))
