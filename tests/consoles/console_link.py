"""What both flows share: bounded waits, TCP links, and work on many pods."""

import socket
import threading
import time
from collections.abc import Callable, Iterable

POLL = 0.005


class Failure(Exception):
    """A cause to show to the operator."""


class Options:
    def __init__(self, bug: str | None, timeout: float) -> None:
        self.bug = bug
        self.timeout = timeout

    def deadline(self) -> float:
        return time.monotonic() + self.timeout


class Link:
    def __init__(self, address: str, port: int, options: Options) -> None:
        self.options = options
        self.socket = socket.create_connection((address, port), options.timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, data: bytes) -> None:
        self.socket.settimeout(self.options.timeout)
        self.socket.sendall(data)

    def read(self, count: int, deadline: float | None) -> bytes:
        """Takes a deadline, since a trickle of bytes would renew a timeout."""
        data = b""
        while len(data) < count:
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                raise TimeoutError("timed out")
            self.socket.settimeout(left)
            part = self.socket.recv(count - len(data))
            while not part and self.options.bug == "eof-spin":
                time.sleep(POLL)
                part = self.socket.recv(count - len(data))
            if not part:
                raise ConnectionError("the pod closed the connection")
            data += part
            if self.options.bug == "short-read":
                break
        return data


def wait(what: str, done: Callable[[], bool], deadline: float | None) -> None:
    while not done():
        if deadline is not None and time.monotonic() >= deadline:
            raise Failure(f"timed out waiting for {what}")
        time.sleep(POLL)


def attempt(addresses: Iterable[str], work: Callable[[str], object]) -> dict[str, str]:
    """Works on all pods at once, so that none holds up the rest. Returns the errors."""
    errors: dict[str, str] = {}

    def guarded(address: str) -> None:
        try:
            work(address)
        except Exception as error:  # noqa: BLE001 - a lost error would read as success
            errors[address] = f"{address}: {error}"

    threads = [threading.Thread(target=guarded, args=(a,)) for a in addresses]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return errors


def require(errors: dict[str, str]) -> None:
    if errors:
        raise Failure("; ".join(sorted(errors.values())))
