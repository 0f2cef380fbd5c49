"""Site management over the secure stream: install, launch and set the volume."""

import io
import json
import os
import zipfile
from typing import Any

from console_link import Failure, Link, Options, attempt, require, wait
from cryptography.hazmat.decrepit.ciphers.modes import OFB
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import AES

PORT, MAX_FRAME, VOLUME = 53290, 1 << 20, 0.25
KEY = bytes.fromhex("ab" * 32)
LAUNCH_KEY = "5d1c0c6e-8f0b-4f0a-9a57-0e6c3b1f2a11"
APP = {"LaunchKey": LAUNCH_KEY, "DisplayName": "Demo", "ExeFile": r"C:\Games\Demo\demo.exe"}


class Launcher:
    def __init__(self, address: str, options: Options) -> None:
        self.options = options
        self.link = Link(address, PORT, options)
        deadline = None if options.bug == "untimed-handshake" else options.deadline()
        iv = os.urandom(16)
        self.link.send(iv)
        self.encrypt = Cipher(AES(KEY), OFB(iv)).encryptor()
        self.decrypt = Cipher(AES(KEY), OFB(self.link.read(16, deadline))).decryptor()
        self.send(b"CONF")
        if self.read(4, deadline) != b"CONF":
            raise Failure("the pod's proof of the key is wrong")

    def send(self, data: bytes) -> None:
        self.link.send(self.encrypt.update(data))

    def read(self, count: int, deadline: float | None) -> bytes:
        return self.decrypt.update(self.link.read(count, deadline))

    def call(self, method: str, *args: object) -> Any:
        text = json.dumps({"Method": method, "Args": args}).encode()
        self.send(len(text).to_bytes(4, "little") + text)
        deadline = self.options.deadline()
        length = int.from_bytes(self.read(4, deadline), "little")
        if length > MAX_FRAME:
            raise Failure(f"{method}: the reply has the impossible length {length}")
        match json.loads(self.read(length, deadline)):
            case {"Error": error} if error is not None:
                raise Failure(f"{method}: {error}")
            case {"Result": result}:
                return result
        raise Failure(f"{method}: the reply has no result")

    def has_installed(self, job: str) -> bool:
        progress = self.call("GetInstallProgress", job)
        if not progress["IsCompleted"]:
            return False
        if progress["Status"] != "Complete" and self.options.bug != "failed-is-complete":
            raise Failure(f"the install ended in {progress['Status']}")
        return True


def manage(address: str, package: bytes, options: Options) -> None:
    launcher, upload = Launcher(address, options), Launcher(address, options)
    job = upload.call("BeginInstall")
    upload.send(len(package).to_bytes(8, "little") + package)
    deadline = None if options.bug == "endless-install" else options.deadline()
    wait("the install", lambda: launcher.has_installed(job), deadline)
    launcher.call("InstallApp", APP)
    try:
        process = launcher.call("LaunchApp", LAUNCH_KEY)
    except OSError:
        # The app may have started although the reply was lost.
        if options.bug != "launch-retry":
            raise
        launcher = Launcher(address, options)
        process = launcher.call("LaunchApp", LAUNCH_KEY)
    running = launcher.call("GetLaunchedApps")
    if (LAUNCH_KEY, process) not in [(a["LaunchKey"].lower(), a["ProcessId"]) for a in running]:
        raise Failure("the app was launched, but does not run")
    launcher.call("SetVolume", VOLUME)
    if launcher.call("GetVolume") != VOLUME:
        raise Failure("the pod did not keep the volume")


def run(addresses: list[str], options: Options) -> None:
    package = io.BytesIO()
    with zipfile.ZipFile(package, "w") as archive:
        archive.writestr("Demo/demo.exe", b"demo\n" * 200)
    require(attempt(addresses, lambda address: manage(address, package.getvalue(), options)))
