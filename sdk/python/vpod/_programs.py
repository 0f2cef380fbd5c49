"""Finds the programs, and runs vpodctl."""

import importlib.metadata
import json
import os
import subprocess
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

# A test may mock these in `subprocess`, and its report still needs the real ones.
from subprocess import PIPE, Popen
from typing import Any

from ._connection import TIMEOUT, File
from ._errors import VpodError

__tracebackhide__ = True

CODES = {2: "invalid_argument", 3: "failed_precondition", 4: "unavailable"}

if sys.platform == "win32":
    EXTENSION = ".exe"
    OWN_CONSOLE = subprocess.CREATE_NO_WINDOW
else:
    EXTENSION = ""
    OWN_CONSOLE = 0


@cache
def own_folder() -> str:
    """Where pip put the programs, which need not be on PATH."""
    files = importlib.metadata.files("pytest-vpod") or []
    return next((str(Path(it.locate()).parent) for it in files if it.stem == "vpod-server"), "")


def program(name: str) -> str:
    folder = os.environ.get("VPOD_BIN") or own_folder()
    # On Windows, `shutil.which` would first look in the present folder, whatever path it is given.
    for place in [folder] if folder else os.get_exec_path():
        path = os.path.join(place, name + EXTENSION)
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return os.path.abspath(path)
    raise VpodError(f"there is no {name} in {folder or 'PATH'}; set VPOD_BIN to its folder")


@cache
def vpodctl_path() -> str:
    """It is looked up once, since a test may change the variables."""
    return program("vpodctl")


def environment(variables: Mapping[str, str]) -> dict[str, str]:
    """This process's variables, with these changes. An empty value removes a variable."""
    merged = {**os.environ, **variables}
    return {name: value for name, value in merged.items() if variables.get(name) != ""}


def start_detached(
    name: str, words: Sequence[str], variables: Mapping[str, str], folder: File | None = None
) -> Popen[str]:
    """Starts one of the programs with three pipes, out of reach of the terminal's Ctrl+C.

    A debugger's prompt survives that key, and so must the server and the test's console.
    """
    return Popen(
        [vpodctl_path() if name == "vpodctl" else program(name), *words],
        env=environment(variables),
        cwd=folder,
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
        creationflags=OWN_CONSOLE,
    )


def vpodctl(
    words: Sequence[File],
    variables: Mapping[str, str],
    failures: deque[str] | None = None,
    standard_input: str = "",
) -> str:
    """If it fails, `failures` gets all that it printed."""
    with Popen(
        [vpodctl_path(), *words],
        env=environment(variables),
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            stdout, stderr = process.communicate(standard_input)
        finally:
            # A test's timeout can interrupt the wait, and must leave no process behind.
            process.kill()
    if process.returncode == 0:
        return stdout
    # Its words are left out, since they may have a key that no server knows.
    outcome = f"vpodctl exited with {process.returncode}\n{stdout}{stderr}".strip()
    if failures is not None:
        failures.append(outcome)
    cause = stderr.removeprefix("error: ").strip() or outcome
    raise VpodError(cause, CODES.get(process.returncode, "unknown"))


def ask_vpodctl(operation: str, request: Mapping[str, object]) -> Any:
    """Has `vpodctl sdk` do what both packages need, and returns its answer."""
    return read_answer(vpodctl(sdk_words(operation), {}, standard_input=request_line(request)))


def sdk_words(operation: str) -> list[str]:
    return ["sdk", operation, f"--timeout={TIMEOUT}s"]


def request_line(request: Mapping[str, object]) -> str:
    return json.dumps(request, ensure_ascii=False, default=os.fspath) + "\n"


def read_answer(line: str) -> Any:
    answer = json.loads(line)
    if error := answer.get("error"):
        raise VpodError(error["message"], error["code"], error["reason"])
    return answer
