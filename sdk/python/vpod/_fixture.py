"""Fresh pods for one test after another, and the report of one that failed."""

import os
import re
import shlex
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from ._client import Client, connect, list_members, start
from ._connection import Connection, File
from ._errors import VpodError
from ._pods import PodSet
from ._selection import Scope

__tracebackhide__ = True

SHOWN_EVENTS, FAULTY_PODS, EVENTS_OF_EACH = 40, 4, 10
quote = subprocess.list2cmdline if os.name == "nt" else shlex.join


@dataclass(frozen=True)
class Options:
    pods: int | None = None
    speed: float | None = None
    seed: int | None = None
    config: File | None = None


class Fixture:
    def __init__(self, workers: int = 1) -> None:
        self._workers = workers
        self._is_given = bool(os.environ.get("VPOD_LEASED_ADDRESSES"))
        self._is_run = self._is_given and os.environ.get("VPOD_RUN") == "1"
        self._client: Client | None = None
        self._options = Options()
        self._test_ends = ExitStack()

    def begin(self, options: Options) -> Client:
        self._end_test()
        client, cursor = self._given(options) if self._is_given else self._own(options)
        members = list(client._pods.values())
        if options.pods is not None and self._is_given:
            if options.pods > len(members):
                raise VpodError(f"the test needs {options.pods} pods, and got {len(members)}")
            members = members[: options.pods]
        # A test that closes this one ends no server.
        scope = Scope(self._test_ends, cursor, cursor if self._is_run else None)
        return Client(client._servers, dict(enumerate(members, 1)), scope)

    def _end_test(self) -> None:
        """Gives back the leases that it left. What fails here has no test to blame."""
        with suppress(VpodError):
            self._test_ends.close()

    def _given(self, options: Options) -> tuple[Client, str]:
        if self._workers > 1:
            raise VpodError("the workers of xdist would share the given pods; run with -n 0")
        if options.seed is not None or options.config:
            warnings.warn("vpod: the pods were given, so seed and config are unused", stacklevel=1)
        self._client = self._client or connect()
        pods = self._client.pods()
        cursor = pods.cursor() if self._is_run else pods.restore(wipe=True)
        if options.speed is not None:
            if self._is_run:
                for pod in map(self._client.pod, self._client._pods):
                    self._test_ends.callback(pod.set_clock_speed, pod.status().clock.speed)
            pods.set_clock_speed(options.speed)
        return self._client, cursor

    def _own(self, options: Options) -> tuple[Client, str]:
        if (client := self._client) and options == self._options:
            # The last test may have added or removed pods, left a lease, or ended the server.
            with suppress(VpodError):
                if list(list_members(client._servers[0])) == list(client._pods.values()):
                    return client, client.pods().restore(wipe=True)
        self.close()
        self._client, self._options = start(**vars(options)), options
        return self._client, self._client.pods().cursor()

    def report(self, client: Client, test: str, failure: str, folder: Path) -> str:
        again = "" if self._is_given else f"; --vpod-seed={client.seed} gives the same faults"
        lines = [f"The seed was {client.seed}{again}."]
        pods = client._pods
        if any(number != it.number or it.server.name for number, it in pods.items()):
            names = ", ".join(name_of(it.server, it.number) for it in pods.values())
            lines.append(f"The test's pods, from 1, have these names in the lab: {names}.")
        try:
            lines += last_events(client)
        except VpodError as error:
            lines.append(f"The events cannot be read: {error}")
        # `vpodctl run` and `explore` leave their own.
        if not self._is_run:
            trace = folder / file_name(test)
            try:
                client.pods().save_trace(trace, failure=failure)
                lines.append(f"To see the run: vpodctl trace show {quote([str(trace)])}")
            except (VpodError, OSError) as error:
                lines.append(f"No trace was saved: {error}")
        return "\n".join(lines)

    def close(self) -> None:
        self._end_test()
        client, self._client = self._client, None
        if client:
            client.close()


def name_of(server: Connection, pod: int) -> str:
    return f"{server.name}/{pod}".lstrip("/")


def last_events(client: Client) -> list[str]:
    def shown(server: Connection, pods: PodSet, limit: int) -> Iterator[str]:
        for it in pods.log(limit=limit):
            pod, time = name_of(server, it.pod), it.clock_elapsed.ToTimedelta()
            yield f"  pod {pod} at {time.total_seconds():.3f}s: {it.text}"

    events: list[str] = []
    faulty: list[int] = []
    for server in client._servers:
        if own := {it.number: key for key, it in client._pods.items() if it.server is server}:
            pods = client.pods(*own.values())
            events += shown(server, pods, SHOWN_EVENTS)
            faulty += sorted({own[it.pod] for it in pods.log(kinds=["fault"])})
    if not events:
        return ["The pods had no events."]
    lines = ["The last events, each at its pod's own time:", *events]
    # A pod that hangs falls silent, so the others' events crowd out its own.
    for key in faulty[:FAULTY_PODS]:
        pod = client._pods[key]
        lines.append(f"The last of pod {name_of(pod.server, pod.number)}, which had a fault:")
        lines += shown(pod.server, client.pods(key), EVENTS_OF_EACH)
    return lines


def file_name(test: str) -> str:
    """The hash keeps apart tests whose names differ only in what is cut or replaced."""
    plain = re.sub(r"[^A-Za-z0-9_]+", "-", test.rpartition("::")[2]).strip("-")[:80]
    return f"{plain}-{sha256(test.encode()).hexdigest()[:8]}.zip"
