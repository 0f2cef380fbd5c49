"""Site management of one pod: the package, its app and the volume."""

import time

from bugs import bug
from launcher import CallFailed, Launcher
from link import CLEANUP_TIME, PAUSE, STATE_TIME, Late, Lost, Trouble, after, passed, report
from package import APP, LAUNCH_KEY, ZIP

VOLUME = 0.5


def app_runs(control: Launcher) -> bool:
    apps = control.call("GetLaunchedApps")
    if not isinstance(apps, list):
        raise Trouble(f"{control.link.name}: a damaged list of apps")
    return any(isinstance(app, dict) and app.get("LaunchKey") == LAUNCH_KEY for app in apps)


class Station:
    def __init__(self, address: str) -> None:
        self.address = address
        # A pod that may be running our app is owed a kill if we fail.
        self.launched = False

    def prepare(self) -> None:
        with Launcher(self.address) as control:
            self.install(control)
            self.register(control)
            self.set_volume(control)
            self.launch(control)

    def install(self, control: Launcher) -> None:
        with Launcher(self.address) as upload:
            job = upload.call("BeginInstall")
            upload.write(len(ZIP).to_bytes(8, "little") + ZIP)
            deadline = after(STATE_TIME)
            while True:
                time.sleep(PAUSE)
                if self.installed(control.call("GetInstallProgress", job)):
                    return
                if passed(deadline) and not bug("install-no-deadline"):
                    raise Late(f"{self.address}: the install does not end")

    def installed(self, progress: object) -> bool:
        if not isinstance(progress, dict):
            raise Trouble(f"{self.address}: a damaged progress report")
        if not progress.get("IsCompleted"):
            return bug("install-done-at-95") and progress.get("PercentComplete", 0) >= 95
        if progress.get("Status") != "Complete" and not bug("failed-install-accepted"):
            raise Trouble(f"{self.address}: install: {progress.get('Status')}")
        return True

    def register(self, control: Launcher) -> None:
        control.call("InstallApp", APP)
        # The stream does not detect damage, so what was stored is read back.
        apps = control.call("GetInstalledApps")
        if not isinstance(apps, list) or not any(
            isinstance(app, dict) and APP.items() <= app.items() for app in apps
        ):
            raise Trouble(f"{self.address}: the app is not registered as sent")

    def set_volume(self, control: Launcher) -> None:
        try:
            control.call("SetVolume", VOLUME)
            if control.call("GetVolume") != VOLUME:
                raise Trouble(f"{self.address}: the volume is not as set")
        except CallFailed as trouble:
            if not bug("volume-error-swallowed"):
                raise
            report(trouble)

    def launch(self, control: Launcher) -> None:
        # The app can start even if the reply never comes.
        if not bug("kill-needs-pid"):
            self.launched = True
        try:
            control.call("LaunchApp", LAUNCH_KEY)
        except (Late, Lost) as trouble:
            if not bug("launch-retried"):
                if self.launched and isinstance(trouble, Late):
                    # The call may still be on its way, and only this stream orders a kill after it.
                    control.post("KillAllOfType", LAUNCH_KEY)
                raise
            control.close()
            with Launcher(self.address) as fresh:
                fresh.call("LaunchApp", LAUNCH_KEY)
        self.launched = True

    def confirm(self) -> None:
        """A reboot at a mission's end looks like the game's restart, but it kills the app."""
        with Launcher(self.address) as control:
            if not app_runs(control):
                raise Trouble(f"{self.address}: the app is no longer running")

    def clean_up(self) -> None:
        """Kill our app. The files and the entry stay, since the next run replaces them."""
        deadline = after(CLEANUP_TIME)
        while self.launched:
            try:
                with Launcher(self.address) as control:
                    control.call("KillAllOfType", LAUNCH_KEY)
                    self.launched = app_runs(control)
            except Trouble as trouble:
                report(trouble)
            if self.launched:
                if passed(deadline):
                    report(f"{self.address}: the app may still be running")
                    return
                time.sleep(10 * PAUSE)
