"""TCP connections with deadlines, and the kinds of trouble."""

import os
import socket
import sys
import time

PATIENCE = float(os.environ.get("CONSOLE_PATIENCE", "1"))
REPLY_TIME = 0.4 * PATIENCE
STATE_TIME = 1.0 * PATIENCE
CLEANUP_TIME = 1.5 * PATIENCE
PAUSE = 0.01


class Trouble(Exception):
    """A pod or its link did not do what it should."""


class Lost(Trouble):
    """A connection was refused, reset or closed."""


class Late(Trouble):
    """Something did not come in time."""


class Closed(Lost):
    """The pod closed its end."""


def report(problem: object) -> None:
    print(problem, file=sys.stderr)


def after(seconds: float) -> float:
    return time.monotonic() + seconds


def passed(deadline: float) -> bool:
    return time.monotonic() >= deadline


class Link:
    def __init__(self, address: str, port: int) -> None:
        self.name = f"{address}:{port}"
        self.socket = socket.socket()
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.settimeout(REPLY_TIME)
        try:
            self.socket.connect((address, port))
        except OSError as error:
            self.close()
            raise self.trouble(error) from error

    def trouble(self, error: OSError) -> Trouble:
        kind = Late if isinstance(error, TimeoutError) else Lost
        return kind(f"{self.name}: {error}")

    def send(self, data: bytes) -> None:
        try:
            self.socket.settimeout(REPLY_TIME)
            self.socket.sendall(data)
        except OSError as error:
            raise self.trouble(error) from error

    def read_some(self, most: int, deadline: float | None) -> bytes:
        left = None if deadline is None else deadline - time.monotonic()
        if left is not None and left <= 0:
            raise Late(f"{self.name}: timed out")
        try:
            self.socket.settimeout(left)
            data = self.socket.recv(most)
        except OSError as error:
            raise self.trouble(error) from error
        if not data:
            raise Closed(f"{self.name}: closed by the pod")
        return data

    def read(self, count: int, deadline: float | None) -> bytes:
        data = b""
        while len(data) < count:
            data += self.read_some(count - len(data), deadline)
        return data

    def close(self) -> None:
        self.socket.close()
