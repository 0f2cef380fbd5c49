"""The Munga adapter of ../adapter/munga.py, with a console for its wire of text lines."""

import base64
import socket
import sys
from pathlib import Path

from vpod.v1.clock_service_pb2 import AdvanceClockRequest

from bench import ALL, start_server

ADAPTER = Path(__file__).parents[1] / "adapter" / "munga.py"


def test_a_console_flies_a_mission_through_the_adapter():
    with (
        start_server("--adapter", f'"{sys.executable}" "{ADAPTER}"') as bench,
        socket.create_connection((bench.pod(1).address, 1501), timeout=60) as console,
        console.makefile() as replies,
    ):
        # Otherwise the system may hold a line back, until the one before it is acknowledged.
        console.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        assert bench.vpodctl("clock", "pause").returncode == 0
        console.sendall(b"STATE\nEGG " + base64.b64encode(b"map=canal") + b"\n")
        assert [replies.readline(), replies.readline()] == ["STATE WAITING_FOR_EGG\n", "LOADED\n"]
        bench.clock.AdvanceClock(AdvanceClockRequest(pods=ALL, until_idle=True))

        # No reply is awaited: the adapter's sync keeps these calls behind the lines.
        console.sendall(b"RUN\n")
        bench.clock.AdvanceClock(AdvanceClockRequest(pods=ALL, until_idle=True))
        console.sendall(b"STOP\n")
        order = ["--order", "egg-file,run,running-mission,stop", "--egg-field", "map=canal"]
        verified = bench.vpodctl("verify", *order, "--nothing-unexpected")
        assert verified.returncode == 0, verified.stderr

        console.sendall(b"DANCE\n")
        assert "DANCE" in bench.vpodctl("verify", "--nothing-unexpected").stderr
