import json
import subprocess
import time
from contextlib import ExitStack

import pytest
from vpod._programs import program


def eventually(look):
    deadline = time.monotonic() + 60
    while not look():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def serve(tmp_path):
    """Starts a server with any flags, and returns its address."""

    def start(*flags):
        ready = tmp_path / f"ready-{time.monotonic_ns()}"
        own = [program("vpod-server"), "--ephemeral", "--free-addresses", f"--ready-file={ready}"]
        ends.enter_context(subprocess.Popen([*own, *flags], cwd=tmp_path, stdin=subprocess.PIPE))
        eventually(ready.exists)
        return json.loads(ready.read_bytes())["listen"]

    with ExitStack() as ends:
        yield start
