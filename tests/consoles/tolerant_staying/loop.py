"""One event loop. A task is a generator that yields a condition and a deadline to wait for."""

from __future__ import annotations

import os
import select
from contextlib import suppress
from time import monotonic as now

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator

    Condition = Callable[[], object]
    Task = Generator[tuple[Condition, float], None, object]

PATIENCE = float(os.environ.get("CONSOLE_PATIENCE", "1"))
PERIOD = max(0.01, float(os.environ.get("CONSOLE_PERIOD", "0.1")))
REPLY_TIME = 0.4 * PATIENCE
STATE_TIME = 1.0 * PATIENCE
STEP = 0.02
NEVER = float("inf")

# Each channel has sock, deadline, wants_write(), on_read(), on_write() and on_deadline().
channels: list = []
tasks: dict[Task, tuple[Condition, float]] = {}


def say(text: str) -> None:
    # The pods still need their console when nobody reads its output.
    with suppress(OSError):
        os.write(1, text.encode(errors="replace") + b"\n")


def spawn(task: Task) -> None:
    tasks[task] = (lambda: True, NEVER)


def wait(condition: Condition, seconds: float) -> Task:
    yield condition, now() + seconds
    return bool(condition())


def sleep(seconds: float) -> Task:
    yield (lambda: False), now() + seconds


def together(group: list[Task]) -> Task:
    """Run tasks side by side, so that a slow pod delays no other, and return their results."""
    results: list[object] = []

    def collect(task: Task) -> Task:
        results.append((yield from task))

    for task in group:
        spawn(collect(task))
    yield from wait(lambda: len(results) == len(group), NEVER)
    return results


def advance() -> None:
    moved = True
    while moved:
        moved = False
        for task, (condition, deadline) in list(tasks.items()):
            if condition() or now() >= deadline:
                moved = True
                try:
                    tasks[task] = next(task)
                except StopIteration:
                    del tasks[task]


def run() -> None:
    while True:
        advance()
        deadlines = [until for _, until in tasks.values()] + [c.deadline for c in channels]
        pause = min(1.0, max(0.01, min(deadlines) - now()))
        poller = select.poll()
        watched = {c.sock.fileno(): c for c in channels if c.sock}
        for number, channel in watched.items():
            poller.register(number, select.POLLIN | select.POLLOUT * channel.wants_write())
        for number, events in poller.poll(pause * 1000):
            channel = watched[number]
            if events & select.POLLOUT:
                channel.on_write()
            if events & ~select.POLLOUT and channel.sock:
                channel.on_read()
        for channel in list(channels):
            if now() >= channel.deadline:
                channel.on_deadline()
