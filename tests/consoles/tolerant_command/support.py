"""Time limits, sockets and threads, which both protocols share."""

import os
import socket
import sys
import threading
import time
from collections.abc import Callable

from bugs import bug

PATIENCE = float(os.environ.get("CONSOLE_PATIENCE", "1"))
REPLY_TIME = 0.4 * PATIENCE
STATE_TIME = 1.0 * PATIENCE
PAUSE = 0.015


class Fault(Exception):
    """A pod did not do what it was asked."""


TROUBLE = (Fault, OSError)


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.end = time.monotonic() + seconds

    def left(self) -> float:
        return self.end - time.monotonic()

    def passed(self) -> bool:
        return self.left() <= 0


def say(text: str) -> None:
    # A single write keeps the threads' lines apart.
    sys.stderr.write(text + "\n")


def connect(address: str, port: int) -> socket.socket:
    link = socket.socket()
    try:
        link.settimeout(REPLY_TIME)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link.connect((address, port))
    except OSError:
        link.close()
        raise
    return link


def receive(link: socket.socket, count: int, deadline: Deadline | None) -> bytes:
    """Reads up to `count` bytes. One deadline covers a whole reply, however it trickles in."""
    if deadline is None:
        link.settimeout(None)
    elif (left := deadline.left()) > 0:
        link.settimeout(left)
    else:
        raise TimeoutError("timed out")
    return link.recv(count)


def in_parallel(work: Callable, pods: list) -> dict:
    """Does the work on each pod, and returns the trouble of those on which it failed."""
    outcomes: dict[object, Exception | None] = {}

    def run(pod: object) -> None:
        try:
            work(pod)
            outcomes[pod] = None
        except Exception as error:
            outcomes[pod] = error

    threads = [threading.Thread(target=run, args=(pod,), daemon=True) for pod in pods]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if bug("results-in-finish-order"):
        outcomes = dict(zip(pods, outcomes.values(), strict=False))
    failures = {pod: error for pod, error in outcomes.items() if error is not None}
    for pod, error in failures.items():
        if not isinstance(error, TROUBLE):
            raise error
        say(f"{pod}: {error}")
    return failures
