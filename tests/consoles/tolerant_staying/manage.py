"""What the site's buttons do to one pod. Each task returns whether it worked."""

from __future__ import annotations

from bugs import bug
from launcher import Launcher
from loop import STATE_TIME, STEP, TYPE_CHECKING, now, sleep

if TYPE_CHECKING:
    from loop import Task

APP_KEY = "5d1c0c6e-8f0b-4f0a-9a57-0e6c3b1f2a11"
APP = {"LaunchKey": APP_KEY, "DisplayName": "Lobby", "ExeFile": "C:\\Games\\Lobby\\lobby.exe"}
PACKAGE = bytes.fromhex(
    "504b0304140000000000000021583960578d0a0000000a0000000f0000004c6f6262792f6c6f6262792e6578"
    "656c6f62627920312e300a504b01021403140000000000000021583960578d0a0000000a0000000f00000000"
    "000000000000008001000000004c6f6262792f6c6f6262792e657865504b050600000000010001003d000000"
    "370000000000"
)


def lists_app(entries: object) -> bool:
    return any(isinstance(entry, dict) and entry.get("LaunchKey") == APP_KEY for entry in entries)


def install(pod: Launcher) -> Task:
    if not (yield from pod.reach()):
        return False
    upload = Launcher(pod.address, reconnects=False)
    job = yield from upload.call("BeginInstall")
    good = job.ok and isinstance(job.result, str)
    if good:
        upload.send(len(PACKAGE).to_bytes(8, "little") + PACKAGE)
        good = yield from follow(pod, job.result)
    if good or not bug("upload-leak"):
        upload.close()
    return good and (yield from pod.insist("InstallApp", APP)).ok


def follow(pod: Launcher, job: str) -> Task:
    """Wait for an install while it makes progress, but not for ever."""
    started = moved = now()
    percent = None
    while bug("endless-install") or now() < min(moved + STATE_TIME * 1.5, started + STATE_TIME * 4):
        yield from sleep(STEP * 2)
        call = yield from pod.call("GetInstallProgress", job)
        if not call.ok or not isinstance(call.result, dict):
            continue
        if call.result.get("IsCompleted"):
            return call.result.get("Status") == "Complete" or bug("completed-is-success")
        if call.result.get("PercentComplete") != percent:
            percent, moved = call.result.get("PercentComplete"), now()
    return False


def quit_app(pod: Launcher) -> Task:
    if not (yield from pod.reach()):
        return False
    running = yield from pod.insist("GetLaunchedApps")
    if isinstance(running.result, list) and not lists_app(running.result):
        return True
    return (yield from pod.insist("KillAllOfType", APP_KEY)).ok


def launch(pod: Launcher) -> Task:
    if not (yield from pod.reach()):
        return False
    installed = yield from pod.insist("GetInstalledApps")
    skips_the_check = installed.refused and bug("unchecked-app-list")
    if not isinstance(installed.result, list) and not skips_the_check:
        return False
    if not lists_app(installed.result):
        return False
    for attempt in range(2):
        # A launch is not safe to repeat, and one whose reply was lost may have worked.
        if not (attempt and bug("blind-relaunch")):
            running = yield from pod.insist("GetLaunchedApps")
            if not isinstance(running.result, list):
                return False
            if lists_app(running.result):
                return True
        if (yield from pod.call("LaunchApp", APP_KEY)).ok:
            return True
    return False


def set_volume(pod: Launcher, percent: int) -> Task:
    if not (yield from pod.reach()):
        return False
    level = percent / 100
    for attempt in range(2):
        value = percent if attempt and bug("volume-retry-percent") else level
        yield from pod.call("SetVolume", value)
        # The cipher does not detect a changed digit, so the volume is read back.
        heard = (yield from pod.call("GetVolume")).result
        if isinstance(heard, (int, float)) and abs(heard - level) < 0.005:
            return True
    return False
