"""A non-blocking TCP connection to a pod, which comes back by itself with a capped back-off."""

from __future__ import annotations

import errno
from _socket import AF_INET, IPPROTO_TCP, SO_ERROR, SOCK_STREAM, SOL_SOCKET, TCP_NODELAY, socket

from bugs import bug
from loop import NEVER, REPLY_TIME, channels, now

FIRST_BACKOFF = 0.025
LONGEST_BACKOFF = 0.5


class Link:
    """The deadline is that of the next attempt while closed, and else of what is awaited."""

    def __init__(self, address: str, port: int, reconnects: bool = True) -> None:
        self.address = address
        self.port = port
        self.reconnects = reconnects
        self.sock: socket | None = None
        self.connected = False
        self.input = b""
        self.output = b""
        self.backoff = FIRST_BACKOFF
        self.deadline = 0.0
        self.retired: list[socket] = []
        channels.append(self)

    def opened(self) -> None:
        raise NotImplementedError

    def received(self, data: bytes) -> None:
        raise NotImplementedError

    def lost(self) -> None:
        raise NotImplementedError

    def connect(self) -> None:
        self.deadline = now() + REPLY_TIME
        try:
            self.sock = socket(AF_INET, SOCK_STREAM)
            self.sock.setblocking(False)
            self.sock.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
            if self.sock.connect_ex((self.address, self.port)) not in (0, errno.EINPROGRESS):
                self.drop()
        except OSError:
            self.drop()

    def drop(self) -> None:
        if self.sock:
            self.sock.close()
        self.sock = None
        self.connected = False
        self.output = b""
        self.deadline = now() + self.backoff if self.reconnects else NEVER
        self.backoff *= 2
        if not bug("uncapped-backoff"):
            self.backoff = min(self.backoff, LONGEST_BACKOFF)
        self.lost()

    def close(self) -> None:
        self.drop()
        channels.remove(self)

    def proved_well(self) -> None:
        self.backoff = FIRST_BACKOFF

    def write(self, data: bytes) -> None:
        if self.connected:
            self.output += data

    def wants_write(self) -> bool:
        return not self.connected or bool(self.output)

    def on_write(self) -> None:
        try:
            if self.connected:
                self.output = self.output[self.sock.send(self.output) :]
            elif self.sock.getsockopt(SOL_SOCKET, SO_ERROR):
                self.drop()
            else:
                self.connected = True
                if bug("early-backoff-reset"):
                    self.proved_well()
                self.opened()
        except BlockingIOError:
            pass
        except OSError:
            self.drop()

    def on_read(self) -> None:
        try:
            data = self.sock.recv(65536)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            self.received(data)
        else:
            self.drop()

    def on_deadline(self) -> None:
        if not self.sock:
            self.connect()
            return
        if bug("timeout-leak"):
            self.retired.append(self.sock)
            self.sock = None
        self.drop()
