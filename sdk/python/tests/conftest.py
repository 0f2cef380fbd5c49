import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from vpod._programs import program

PYTEST = [sys.executable, "-m", "pytest", "-q"]


def only_on_unix(reason):
    return pytest.mark.skipif(os.name != "posix", reason=reason)


def eventually(look):
    deadline = time.monotonic() + 60
    while not look():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def is_readable(path):
    """On Windows, a file cannot be opened until the rename that brought it has ended."""
    try:
        path.read_bytes()
    except (FileNotFoundError, PermissionError):
        return False
    return True


@pytest.fixture
def serve(tmp_path):
    """Starts a server with any flags, and returns its address. `facts` has each ready file's."""

    def start(*flags):
        ready = tmp_path / f"ready-{time.monotonic_ns()}"
        own = [program("vpod-server"), "--ephemeral", "--free-addresses", f"--ready-file={ready}"]
        # A server that a test kills leaves its data folder.
        variables = os.environ | {"TMPDIR": str(tmp_path), "TMP": str(tmp_path)}
        server = subprocess.Popen(
            [*own, *flags], cwd=tmp_path, env=variables, stdin=subprocess.PIPE
        )
        ends.enter_context(server)
        eventually(lambda: is_readable(ready))
        facts = json.loads(ready.read_bytes())
        start.facts[facts["listen"]] = facts
        return facts["listen"]

    start.facts = {}
    with ExitStack() as ends:
        yield start
