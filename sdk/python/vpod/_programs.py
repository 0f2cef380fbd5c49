"""Finds the programs, and runs vpodctl."""

import importlib.metadata
import json
import os
import shutil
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


@cache
def vpodctl_path() -> str:
    """It is looked up once, since a test may change the variables."""
    return program("vpodctl")


def vpodctl(
    words: Sequence[File],
    variables: Mapping[str, str],
    failures: deque[str] | None = None,
    standard_input: str = "",
) -> str:
    """An empty value removes a variable. If it fails, `failures` gets all that it printed."""
    with Popen(
        [vpodctl_path(), *words],
        env={name: it for name, it in {**os.environ, **variables}.items() if it},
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
    text = json.dumps(request, ensure_ascii=False, default=os.fspath)
    words = ["sdk", operation, f"--timeout={TIMEOUT}s"]
    answer = json.loads(vpodctl(words, {}, standard_input=text))
    if error := answer.get("error"):
        raise VpodError(error["message"], error["code"], error["reason"])
    return answer
