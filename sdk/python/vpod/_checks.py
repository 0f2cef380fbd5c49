"""What a test asks of pods: waits, checks, events, missions and traces."""

import os
import warnings
from collections.abc import Generator, Iterable
from pathlib import Path

from google.protobuf.json_format import MessageToDict, ParseDict

from . import _whole_file
from . import _words as words
from ._connection import Connection, File
from ._messages import build, each, egg_field, named_event, pattern, seconds
from ._real_time import monotonic
from ._selection import Selection, position
from ._watch import follow
from .v1 import check_service_pb2 as check
from .v1.common_pb2 import PodSelector
from .v1.event_pb2 import Event
from .v1.journal_service_pb2 import ListEventsRequest, WatchRequest
from .v1.mission_service_pb2 import ListMissionsRequest, ListMissionsResponse, Mission
from .v1.server_service_pb2 import GetServerRequest
from .v1.trace_service_pb2 import SaveTraceRequest

__tracebackhide__ = True

TRACE_TIMEOUT = 600.0
# A request has more than a trace keeps, so that the server hides secrets before it cuts.
SENT_FAILURE_CHARACTERS = 64 * 1024


class Checks:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection

    def cursor(self) -> str:
        """The present moment, for `after`. Each command returns its own too."""
        abouts = self._selection.on_each(lambda server, _: server.call(GetServerRequest()))
        return self._selection.cursor_of(abouts)

    def wait(
        self,
        *,
        state: words.MissionState | None = None,
        power: words.Power | None = None,
        game_running: bool | None = None,
        console_connected: bool | None = None,
        egg_kept: bool | None = None,
        provisioned: bool | None = None,
        app_registered: str | None = None,
        app_running: str | None = None,
        install_phase: words.InstallPhase | None = None,
        volume: float | None = None,
        message: words.MungaMessage | None = None,
        method: str | None = None,
        kind: words.EventKind | None = None,
        text: str | None = None,
        negate: bool = False,
        any: bool = False,
        after: str | None = None,
        within: words.Duration = 30,
    ) -> str:
        """Waits for one condition, which may also have held at any moment since `after`."""
        subjects = {
            "state": state,
            "power": power,
            "game_running": game_running,
            "console_connected": console_connected,
            "egg_kept": egg_kept,
            "provisioned": provisioned,
            "app_registered": app_registered,
            "app_running": app_running,
            "install_phase": install_phase,
            "volume": volume,
            "event": pattern(message=message, method=method, kind=kind, text=text),
        }
        if sum(it is not None for it in subjects.values()) != 1:
            raise ValueError("wait takes exactly one condition")
        if any:
            self._selection.only_part("any")
        condition = build(check.Condition, **subjects, negate=negate)
        return self._selection.command(
            check.WaitRequest, condition=condition, any=any, after=after, timeout=within
        )

    def verify(
        self,
        *,
        rules: Iterable[words.Rule] = (),
        checked_within: words.Duration | None = None,
        flew: int | None = None,
        polled_within: words.Duration | None = None,
        max_connections: int | None = None,
        max_rate: int | None = None,
        message: words.MungaMessage | None = None,
        method: str | None = None,
        state: words.MissionState | None = None,
        install_phase: words.InstallPhase | None = None,
        kind: words.EventKind | None = None,
        text: str | None = None,
        times: int | None = None,
        at_least: int | None = None,
        at_most: int | None = None,
        order: Iterable[str] | None = None,
        egg_fields: Iterable[str] = (),
        no_egg_fields: Iterable[str] = (),
        egg_pilots: Iterable[str] | None = None,
        faults_fired: bool = False,
        nothing_unexpected: bool = False,
        after: str | None = None,
        within: words.Duration | None = None,
    ) -> None:
        """Checks each pod's past since its last restore, or `after`. Pilots are addresses."""
        after = after or self._selection.scope.verify_start
        if times is not None:
            if at_least is not None or at_most is not None:
                raise ValueError("times excludes at_least and at_most")
            at_least = at_most = times
        counted = {"message": message, "method": method, "state": state, "kind": kind}
        counted["install_phase"] = install_phase
        events = [{name: it} for name, it in counted.items() if it is not None]
        events = events or ([] if text is None else [{}])
        if not events and (at_least is not None or at_most is not None):
            raise ValueError(
                "say what to count, with message, method, state, install_phase, kind or text"
            )
        asked: list[tuple[str, object]] = []
        for event in (build(check.EventPattern, **it, text=text) for it in events):
            count = check.CountExpectation(event=event, at_least=at_least, at_most=at_most)
            asked.append(("count", count))
        if order is not None:
            steps = [check.EventPattern(**named_event(it)) for it in each(order)]
            asked.append(("order", check.OrderExpectation(events=steps)))
        for fields, absent in (egg_fields, False), (no_egg_fields, True):
            if isinstance(fields, str):
                raise TypeError("give the egg's fields as a list, since a value may have commas")
            asked += [("egg_field", egg_field(it, absent)) for it in fields]
        if egg_pilots is not None:
            asked.append(("egg_pilots", check.EggPilotsExpectation(addresses=each(egg_pilots))))
        asked += [("nothing_unexpected", True)] * nothing_unexpected
        asked += [("faults_fired", True)] * faults_fired
        asked += [("rule", it) for it in each(rules)]
        limits = {
            "checked_within": checked_within,
            "flew": flew,
            "polled_within": polled_within,
            "max_connections": max_connections,
            "max_rate": max_rate,
        }
        asked += [(name, it) for name, it in limits.items() if it is not None]
        expectations = [build(check.Expectation, **{name: it}) for name, it in asked]
        request = build(
            check.VerifyRequest, expectations=expectations, after_cursor=after, timeout=within
        )
        if self._selection.is_of_lab:
            self._selection.ask_vpodctl("verify", verify=MessageToDict(request))
            return
        server, pods = self._selection.only_part("verify")
        request.pods.CopyFrom(pods)
        server.call(request)

    def log(
        self, *, kinds: Iterable[words.EventKind] = (), after: str | None = None, limit: int = 1000
    ) -> list[Event]:
        """The newest events of each server, up to `limit`, oldest first."""
        if limit < 1:
            raise ValueError(f"limit is at least 1, not {limit}")

        def newest(server: Connection, pods: PodSelector) -> list[Event]:
            request = build(ListEventsRequest, pods=pods, kinds=kinds, newest_first=True)
            request.after_cursor = position(after or self._selection.scope.start, server) or ""
            events: list[Event] = []
            while len(events) < limit:
                request.page_size = min(limit - len(events), 1000)
                page = server.call(request)
                events += page.events
                request.page_token = page.next_page_token
                if not request.page_token:
                    break
            return events[::-1]

        return [event for events in self._selection.on_each(newest) for event in events]

    def missions(self, *, after: str | None = None, broken: bool = False) -> list[Mission]:
        """The missions of these pods, oldest first. With `broken`, only those with a breach."""
        after = after or self._selection.scope.start
        if self._selection.is_of_lab:
            answer = self._selection.ask_vpodctl("missions", after=after, broken=broken)
            listed = ParseDict(answer["list"], ListMissionsResponse())
        else:
            listed = self._missions_of_one_server(after, broken)
        dropped = listed.dropped.broken_count if broken else listed.dropped.count
        if dropped:
            message = f"vpod: the list may lack missions, since {dropped} are no longer kept"
            warnings.warn(message, stacklevel=2)
        return list(listed.missions)

    def _missions_of_one_server(self, after: str | None, broken: bool) -> ListMissionsResponse:
        server, pods = self._selection.only_part("missions")
        cursor = position(after, server)
        request = build(ListMissionsRequest, pods=pods, after_cursor=cursor, only_broken=broken)
        listed = ListMissionsResponse()
        while True:
            page = server.call(request)
            listed.MergeFrom(page)
            if not page.next_page_token:
                return listed
            request.page_token = page.next_page_token

    def watch(
        self,
        *,
        kinds: Iterable[words.EventKind] = (),
        after: str | None = None,
        within: words.Duration = 30,
    ) -> Generator[Event, None, None]:
        """Events from now or `after`, across lost connections. It raises once `within` is over."""
        server, pods = self._selection.only_part("watch")
        cursor = position(after or self.cursor(), server)
        request = build(WatchRequest, pods=pods, kinds=kinds, after_cursor=cursor)
        return follow(self._selection, request, monotonic() + seconds(within))

    def save_trace(self, file: File, *, after: str | None = None, failure: str = "") -> None:
        """Saves the run, for `vpodctl trace show`. `failure` says why it failed."""
        path = Path(os.path.expanduser(file)).absolute()
        after = after or self._selection.scope.start
        if self._selection.is_of_lab:
            self._selection.ask_vpodctl("save-trace", file=path, after=after, failure=failure)
            return
        server, pods = self._selection.only_part("save_trace")
        if len(failure) > SENT_FAILURE_CHARACTERS:
            failure = failure[:SENT_FAILURE_CHARACTERS] + "..."
        # A request takes only whole characters.
        failure = failure.encode(errors="replace").decode()
        request = build(SaveTraceRequest, pods=pods, after_cursor=after, failure=failure)
        trace = b"".join(it.data for it in server.stream(request, TRACE_TIMEOUT))
        path.parent.mkdir(parents=True, exist_ok=True)
        _whole_file.write(path, trace)
