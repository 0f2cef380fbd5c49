"""A watch that resumes."""

import time
from collections.abc import Generator

from ._connection import TIMEOUT
from ._errors import VpodError
from ._real_time import monotonic
from ._selection import Selection
from .v1.event_pb2 import Event
from .v1.journal_service_pb2 import WatchRequest

__tracebackhide__ = True

# Each stream ends after this long, and so a silent link is left.
STREAM_SECONDS = 10.0
RETRY_SECONDS = 0.05


def follow(pods: Selection, request: WatchRequest, end: float) -> Generator[Event, None, None]:
    """`end` is a monotonic time."""
    (server, _), lost_since = pods.only_part("watch"), None
    while (left := end - monotonic()) > 0:
        try:
            for response in server.stream(request, min(left, STREAM_SECONDS)):
                request.after_cursor, lost_since = response.cursor, None
                yield from response.batch.events
        except VpodError as error:
            lost_since = lost_since or monotonic()
            is_lost = error.code in ("unavailable", "deadline_exceeded")
            if not is_lost or monotonic() - lost_since > TIMEOUT:
                raise
            time.sleep(RETRY_SECONDS)
    raise VpodError("the watch's time is over", "deadline_exceeded", "WAIT_TIMEOUT")
