"""The site button, and the thread that owns one pod's launcher connections."""

import struct
import threading
import time
from contextlib import suppress

from bugs import bug
from launcher import CallError, Launcher
from package import APP, LAUNCH_KEY, ZIP
from settings import INSTALL_TIMEOUT, PAUSE, PERIOD, SITE_TIMEOUT


class SiteLink(threading.Thread):
    def __init__(self, address: str) -> None:
        super().__init__(daemon=True)
        self.address = address
        self.control = Launcher(address)
        self.transfers: list[Launcher] = []
        self.wake = threading.Event()
        self.busy = False
        self.outcome = ""
        self.next_ping = 0.0

    def run(self) -> None:
        while True:
            self.wake.clear()
            self.ping_if_due()
            if self.busy:
                try:
                    self.install()
                    self.restart_app()
                    self.outcome = "done"
                except (OSError, CallError) as problem:
                    self.outcome = f"failed ({problem})"
                self.busy = False
            self.wake.wait(max(self.next_ping - time.monotonic(), PAUSE))

    def ping_if_due(self) -> None:
        if time.monotonic() < self.next_ping:
            return
        self.next_ping = time.monotonic() + PERIOD
        # The next tick tries again, on a new connection if need be.
        with suppress(OSError, CallError):
            self.control.call("Ping", "console")

    def install(self) -> None:
        transfer = Launcher(self.address)
        self.transfers.append(transfer)
        succeeded = False
        try:
            job = transfer.call("BeginInstall")
            transfer.send(struct.pack("<Q", len(ZIP)) + ZIP)
            self.await_install(job)
            succeeded = True
        finally:
            if succeeded or not bug("transfer-leak"):
                transfer.close(cleanly=succeeded)
                self.transfers.remove(transfer)
        self.control.call("InstallApp", APP)

    def await_install(self, job: object) -> None:
        deadline = time.monotonic() + INSTALL_TIMEOUT
        while time.monotonic() < deadline or bug("install-no-deadline"):
            time.sleep(max(min(PERIOD, 0.1), PAUSE))
            self.ping_if_due()
            progress = self.control.call("GetInstallProgress", job)
            if not isinstance(progress, dict):
                raise CallError("unreadable progress")
            if progress.get("IsCompleted"):
                if progress.get("Status") == "Complete" or bug("failed-install-launched"):
                    return
                raise CallError(f"the install ended as {progress.get('Status')!a}")
        raise CallError("the install took too long")

    def restart_app(self) -> None:
        try:
            self.control.call("KillAllOfType", LAUNCH_KEY)
        except CallError:
            if not bug("kill-error-ignored"):
                raise
        try:
            self.control.call("LaunchApp", LAUNCH_KEY)
        except OSError:
            # The app may have started though the reply was lost, so a retry could double it.
            if not bug("launch-retried"):
                raise
            self.control.call("LaunchApp", LAUNCH_KEY)


def deploy(links: list[SiteLink]) -> str:
    """Install the package and start its app afresh. One pod's trouble does not hold up another."""
    for link in links:
        if not link.busy:
            link.outcome, link.busy = "still at work", True
            link.wake.set()
    deadline = time.monotonic() + SITE_TIMEOUT
    while any(link.busy for link in links) and time.monotonic() < deadline:
        time.sleep(PAUSE)
    problems = [f"{link.address} {link.outcome}" for link in links if link.outcome != "done"]
    return "failed: " + "; ".join(problems) if problems else "done"
