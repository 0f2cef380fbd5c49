"""Sockets with deadlines."""

import socket
import struct
import time

from settings import REPLY_TIMEOUT


class ProtocolError(OSError):
    """The pod's bytes make no sense, so the connection cannot be trusted."""


def connect(address: str, port: int) -> socket.socket:
    sock = socket.socket()
    try:
        sock.settimeout(REPLY_TIMEOUT)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.connect((address.encode(), port))
    except OSError:
        sock.close()
        raise
    return sock


def send(sock: socket.socket, data: bytes) -> None:
    sock.settimeout(REPLY_TIMEOUT)
    sock.sendall(data)


def receive(sock: socket.socket, deadline: float | None) -> bytes:
    sock.settimeout(None if deadline is None else max(deadline - time.monotonic(), 0.001))
    data = sock.recv(8192)
    if not data:
        raise ConnectionError("closed by the pod")
    if deadline is not None and time.monotonic() > deadline + REPLY_TIMEOUT:
        raise TimeoutError("the reply does not end")
    return data


def discard(sock: socket.socket) -> None:
    # A reset drops unsent bytes, so that an old order cannot arrive in a later mission.
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.close()
