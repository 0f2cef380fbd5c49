"""Runs vpod-server and vpodctl."""

import importlib.metadata
import json
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from ._connection import TIMEOUT, Access, File
from ._errors import VpodError

__tracebackhide__ = True

CODES = {2: "invalid_argument", 3: "failed_precondition", 4: "unavailable"}


@cache
def own_folder() -> str:
    """Where pip put the programs, which need not be on PATH."""
    files = importlib.metadata.files("pytest-vpod") or []
    return next((str(Path(it.locate()).parent) for it in files if it.stem == "vpod-server"), "")


def program(name: str) -> str:
    folder = os.environ.get("VPOD_BIN") or own_folder()
    if found := shutil.which(name, path=folder or None):
        return os.path.abspath(found)
    raise VpodError(f"there is no {name} in {folder or 'PATH'}; set VPOD_BIN to its folder")


def environment(access: Access) -> dict[str, str]:
    """For a vpodctl that is to reach this server and no other."""
    own = {f"VPOD_{name.upper()}": os.fspath(it or "") for name, it in vars(access).items()}
    return {name: it for name, it in {**os.environ, "VPOD_LAB": "", **own}.items() if it}


def vpodctl(words: Sequence[File], variables: Mapping[str, str]) -> str:
    ran = subprocess.run(
        [program("vpodctl"), *words],
        env=variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    if ran.returncode:
        cause = ran.stderr.removeprefix("error: ").strip()
        cause = cause or f"vpodctl exited with {ran.returncode}\n{ran.stdout}".strip()
        raise VpodError(cause, CODES.get(ran.returncode, "unknown"))
    return ran.stdout


@contextmanager
def server(flags: Mapping[str, object]) -> Iterator[Access]:
    ready = Path(tempfile.gettempdir(), f"vpod-{uuid.uuid4().hex}.json")
    command = [program("vpod-server"), "--isolated", "--record", f"--ready-file={ready}"]
    command += [f"--{name}={it}" for name, it in flags.items() if it is not None]
    with tempfile.TemporaryFile() as errors:
        # Such a server exits when its input closes, also if the tests are killed.
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=errors
        )
        try:
            deadline = time.monotonic() + TIMEOUT
            while not ready.exists():
                if process.poll() is not None or time.monotonic() > deadline:
                    errors.seek(0)
                    cause = errors.read().decode(errors="replace").strip() or "it is not ready"
                    raise VpodError(f"the server did not start: {cause}")
                time.sleep(0.001)
            facts = json.loads(ready.read_bytes())
            yield Access(facts["listen"], token_file=facts["tokenFile"])
        finally:
            # A forked child of the tests may hold the input open, and so on Unix it gets a signal.
            if os.name == "posix":
                process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=TIMEOUT)
            process.kill()
            process.wait()
