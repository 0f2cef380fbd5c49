"""The operator's buttons. A connection brings one line, and gets "done" or "refused" back."""

from __future__ import annotations

from _socket import AF_UNIX, SOCK_STREAM, socket
from contextlib import suppress

from loop import NEVER, STATE_TIME, channels, now


class Panel:
    def __init__(self, first_address: str) -> None:
        self.sock = socket(AF_UNIX, SOCK_STREAM)
        self.sock.bind("\0pod-console-" + first_address)
        self.sock.listen(16)
        self.sock.setblocking(False)
        self.deadline = NEVER
        self.queue: list[Press] = []
        channels.append(self)

    def wants_write(self) -> bool:
        return False

    def on_read(self) -> None:
        try:
            number, _ = self.sock._accept()
        except OSError:
            return
        channels.append(Press(socket(fileno=number), self.queue))


class Press:
    def __init__(self, sock: socket, queue: list[Press]) -> None:
        sock.setblocking(False)
        self.sock = sock
        self.queue = queue
        self.line = b""
        self.deadline = now() + STATE_TIME * 5

    def wants_write(self) -> bool:
        return False

    def on_read(self) -> None:
        try:
            data = self.sock.recv(256)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self.line += data
        if self.line.endswith(b"\n"):
            channels.remove(self)
            self.queue.append(self)
        elif not data or len(self.line) > 256:
            self.on_deadline()

    def on_deadline(self) -> None:
        channels.remove(self)
        self.sock.close()

    def answer(self, done: bool) -> None:
        # The operator need not wait for the answer.
        with suppress(OSError):
            self.sock.send(b"done\n" if done else b"refused\n")
        self.sock.close()
