"""Holding a lease."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ._connection import Connection
from ._errors import VpodError, warn_of
from .v1.lease_service_pb2 import AcquireLeaseRequest, ReleaseLeaseRequest, RenewLeaseRequest

__tracebackhide__ = True


@contextmanager
def hold(server: Connection, request: AcquireLeaseRequest) -> Iterator[Connection]:
    token, done = server.call(request).lease.token, threading.Event()

    def renew() -> None:
        while not done.wait(request.ttl.ToTimedelta().total_seconds() / 4):
            # If the lease is lost, the holder's next call and the release say so.
            with suppress(VpodError):
                server.call(RenewLeaseRequest(token=token))

    renewal = threading.Thread(target=renew, daemon=True)
    renewal.start()
    try:
        yield server.with_lease(token)
    finally:
        done.set()
        renewal.join()
        warn_of(server.call(ReleaseLeaseRequest(token=token)).warnings)
