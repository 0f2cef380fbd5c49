"""Fresh pods for one test after another."""

import os
import threading
import warnings
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from ._client import Client, connect, list_members, start
from ._commands import stop_console
from ._connection import File
from ._errors import VpodError
from ._programs import vpodctl_path
from ._report import Reporter
from ._selection import Scope
from .v1.lease_service_pb2 import RenewLeaseRequest

__tracebackhide__ = True

LEASE_VARIABLES = "VPOD_LEASED_SERVERS", "VPOD_LEASE"


@dataclass(frozen=True)
class Options:
    pods: int | None = None
    speed: float | None = None
    seed: int | None = None
    config: File | None = None
    bind: str | None = None
    key: bytes | None = field(default=None, repr=False)


class Fixture:
    def __init__(self, workers: int = 1) -> None:
        self._workers = workers
        # Only a lease counts. An address or a server may have been exported for other work.
        self._lease_variables = [it for it in LEASE_VARIABLES if os.environ.get(it)]
        self._is_leased = bool(self._lease_variables)
        self._is_run = self._is_leased and os.environ.get("VPOD_RUN") == "1"
        self._lease_wipes = False
        self._client: Client | None = None
        self._options = Options()
        self._test_ends = ExitStack()
        # Between two tests, another thread may end the server to give its addresses away.
        self._lock = threading.Lock()
        self._is_in_test = False

    def begin(self, options: Options) -> Client:
        self.end()
        with self._lock:
            self._is_in_test = True
        last_client = self._client
        try:
            client, cursor = self._leased(options) if self._is_leased else self._own(options)
        except BaseException:
            self.end()
            raise
        members = list(client._pods.values())
        is_new_server = not self._is_leased and client is not last_client
        scope = Scope(
            self._test_ends,
            start=cursor,
            verify_start=cursor if self._is_run else None,
            server_log_start=None if is_new_server else cursor,
            own_server=client._scope.own_server,
            why_no_more_pods=self._why_no_more_pods(options, client),
        )
        if self._is_leased:
            members = members[: options.pods]
        # A test that closes this one ends no server.
        return Client(client._servers, dict(enumerate(members, 1)), scope)

    def reporter(self, client: Client) -> Reporter:
        # The program is found before the test runs. If there is none, the report says so.
        with suppress(VpodError):
            vpodctl_path()
        return Reporter(client, self._is_leased, self._is_run)

    def stop_consoles(self, client: Client) -> None:
        """Raises if one has ended unnoticed."""
        for console in client._scope.consoles:
            stop_console(console)

    def end(self) -> None:
        """Ends the test's processes, gives back its leases, and lets others have its addresses."""
        # What fails here has no test to blame.
        with suppress(VpodError):
            self._test_ends.close()
        with self._lock:
            self._is_in_test = False
        self._give_way()

    def close(self) -> None:
        self.end()
        with self._lock:
            self._close_client()

    def _close_client(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()

    def _give_way(self) -> None:
        """Ends the server if another waits for its addresses, unless a test is using it."""
        with self._lock:
            server = self._client._scope.own_server if self._client else None
            if server and server.addresses_wanted.is_set() and not self._is_in_test:
                self._close_client()

    def _give_way_when(self, wanted: threading.Event) -> None:
        wanted.wait()
        self._give_way()

    def _why_no_more_pods(self, options: Options, whole: Client) -> str:
        if self._is_leased and options.pods is not None and options.pods < len(whole._pods):
            return f"since the test asks for {options.pods}"
        if self._is_run:
            return "all that the run has"
        return whole._scope.why_no_more_pods

    def _leased(self, options: Options) -> tuple[Client, str]:
        if self._workers > 1:
            raise VpodError("the workers of xdist would share the leased pods; run with -n 0")
        if options.seed is not None or options.config:
            warnings.warn("vpod: the pods are leased, so seed and config are unused", stacklevel=1)
        self._client = self._client or self._connect_to_lease()
        count = len(self._client._pods)
        if options.pods is not None and options.pods > count:
            raise VpodError(f"the test needs {options.pods} pods, and got {count}")
        first = self._client.addresses[0]
        if options.bind not in (None, first):
            raise VpodError(
                f"the test needs its pods from {options.bind} on, and those of its lease or run "
                f"begin at {first}; give --bind to the run, or to the server"
            )
        pods = self._client.pods()
        cursor = pods.cursor() if self._is_run else pods.restore(wipe=self._lease_wipes)
        if options.key and self._lease_wipes and not self._is_run:
            pods.provision(options.key)
        elif options.key and not self._client.pod(1).status().provisioning.provisioned:
            # The keys of a user's own pods are never replaced unasked.
            cause = "give --key to run, or --wipe to lease run"
            warnings.warn(f"vpod: the pods have no key, and key is unused; {cause}", stacklevel=1)
        if options.speed is not None:
            if self._is_run:
                for pod in map(self._client.pod, self._client._pods):
                    self._test_ends.callback(pod.set_clock_speed, pod.status().clock.speed)
            pods.set_clock_speed(options.speed)
        return self._client, cursor

    def _connect_to_lease(self) -> Client:
        """Each server confirms its part of the lease, and says if it was taken with --wipe."""
        try:
            with ExitStack() as on_failure:
                client = on_failure.enter_context(connect())
                renewals = [
                    it.call(RenewLeaseRequest(token=it.access.lease or ""))
                    for it in client._servers
                ]
                on_failure.pop_all()
        except (VpodError, OSError, ValueError) as error:
            names = " and ".join(self._lease_variables)
            message = (
                f"the lease in {names} cannot be confirmed, so no pod was touched: {error}\n"
                f"Use `vpodctl lease run`, or unset {names} for a server of the tests' own."
            )
            if isinstance(error, VpodError):
                raise VpodError(message, error.code, error.reason) from None
            raise VpodError(message) from None
        self._lease_wipes = all(it.lease.wipe for it in renewals)
        return client

    def _own(self, options: Options) -> tuple[Client, str]:
        if (client := self._client) and options == self._options:
            # The last test may have added or removed pods, left a lease, or ended the server.
            with suppress(VpodError):
                if list(list_members(client._servers[0])) == list(client._pods.values()):
                    return client, client.pods().restore(wipe=True)
        self._close_client()
        self._client, self._options = start(**vars(options)), options
        if options.bind and (server := self._client._scope.own_server):
            wanted = server.addresses_wanted
            threading.Thread(target=self._give_way_when, args=[wanted], daemon=True).start()
        return self._client, self._client.pods().cursor()
