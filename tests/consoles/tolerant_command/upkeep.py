"""Brings one pod up to date: the scoreboard is installed and runs once, and the volume is set."""

import struct
import time

from bugs import bug
from launcher import Launcher, Refused
from package import APP, KEY, ZIP
from support import PAUSE, STATE_TIME, TROUBLE, Deadline, Fault, say

VOLUME = 0.65
ROUNDS = 3


class Unfinished(Fault):
    """An install may still be running, so another must not be started."""


def await_install(launcher: Launcher, job: object) -> None:
    poll = launcher.call_once if bug("poll-loss-reinstalls") else launcher.call
    deadline = Deadline(STATE_TIME)
    furthest = -1
    while not deadline.passed():
        time.sleep(PAUSE)
        try:
            progress = poll("GetInstallProgress", job)
        except TROUBLE:
            if bug("poll-loss-reinstalls"):
                raise
            continue
        if not isinstance(progress, dict):
            continue
        if progress.get("IsCompleted") is True:
            if progress.get("Status") == "Complete" or bug("failed-install-accepted"):
                return
            raise Fault(f"install: {progress.get('Status')}")
        percent = progress.get("PercentComplete")
        # A slow install is not a stuck one, so progress earns more time.
        if isinstance(percent, (int, float)) and furthest < percent <= 100:
            furthest = percent
            deadline = Deadline(STATE_TIME)
    raise Unfinished("the install makes no progress")


def send_package(launcher: Launcher) -> None:
    upload = Launcher(launcher.address)
    try:
        job = upload.call_once("BeginInstall")
        upload.write(struct.pack("<Q", len(ZIP)) + ZIP)
        await_install(launcher, job)
    finally:
        upload.close()


def is_registered(launcher: Launcher) -> bool:
    return any(APP.items() <= app.items() for app in launcher.records("GetInstalledApps"))


def install(launcher: Launcher) -> None:
    if is_registered(launcher):
        return
    for app in launcher.records("GetInstalledApps"):
        # A registration that was damaged on its way leaves our name under a strange key.
        if app.get("DisplayName") == APP["DisplayName"] and app.get("LaunchKey") != KEY:
            launcher.call_once("UninstallApp", app.get("LaunchKey"))
    # The entry is made last, so that it vouches for the files.
    send_package(launcher)
    launcher.call("InstallApp", APP)
    if not is_registered(launcher):
        raise Fault("the app was not registered")


def set_volume(launcher: Launcher) -> None:
    try:
        launcher.call("SetVolume", VOLUME)
    except Refused:
        if not bug("volume-error-ignored"):
            raise
    if bug("volume-error-ignored"):
        return
    volume = launcher.call("GetVolume")
    if not isinstance(volume, (int, float)) or abs(volume - VOLUME) > 0.001:
        raise Fault(f"the volume is {volume}")


def start_app(launcher: Launcher) -> None:
    if any(app.get("LaunchKey") == KEY for app in launcher.records("GetLaunchedApps")):
        return
    # A launch whose reply is lost may have worked, so the next round looks before it repeats it.
    launch = launcher.call if bug("launch-retried-blindly") else launcher.call_once
    launch("LaunchApp", KEY)


def update(address: str) -> None:
    launcher = Launcher(address)
    try:
        for rounds_left in reversed(range(ROUNDS)):
            try:
                install(launcher)
                set_volume(launcher)
                start_app(launcher)
                return
            except TROUBLE as error:
                if not rounds_left or isinstance(error, Unfinished):
                    raise
                say(f"{address}: {error}; trying again")
                time.sleep(PAUSE * 4)
    finally:
        launcher.close()
