"""Finds the programs, and runs vpodctl."""

import importlib.metadata
import json
import os
import shutil
from collections import deque
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

# A test may mock `subprocess.run`, and its report still needs the real one.
from subprocess import run
from typing import Any

from ._connection import File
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


def vpodctl(
    words: Sequence[File],
    variables: Mapping[str, str],
    failures: deque[str] | None = None,
    standard_input: str = "",
) -> str:
    """An empty value removes a variable. If it fails, `failures` gets all that it printed."""
    ran = run(
        [program("vpodctl"), *words],
        env={name: it for name, it in {**os.environ, **variables}.items() if it},
        input=standard_input,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if ran.returncode == 0:
        return ran.stdout
    # Its words are left out, since they may have a key that no server knows.
    outcome = f"vpodctl exited with {ran.returncode}\n{ran.stdout}{ran.stderr}".strip()
    if failures is not None:
        failures.append(outcome)
    cause = ran.stderr.removeprefix("error: ").strip() or outcome
    raise VpodError(cause, CODES.get(ran.returncode, "unknown"))


def ask_vpodctl(operation: str, request: Mapping[str, object]) -> Any:
    """Has `vpodctl sdk` do what both packages need, and returns its answer."""
    text = json.dumps(request, ensure_ascii=False, default=os.fspath)
    answer = json.loads(vpodctl(["sdk", operation], {}, standard_input=text))
    if error := answer.get("error"):
        raise VpodError(error["message"], error["code"], error["reason"])
    return answer
