"""The Munga adapter of ../adapter/munga.py, with a console for its wire of text lines."""

import base64
import socket
import sys
from pathlib import Path

import pytest
import vpod

ADAPTER = Path(__file__).parents[1] / "adapter" / "munga.py"


def test_a_console_flies_a_mission_through_the_adapter(tmp_path):
    config = tmp_path / "vpod.toml"
    config.write_text(f'adapter = \'"{sys.executable}" "{ADAPTER}"\'')
    with (
        vpod.start(config=config) as client,
        socket.create_connection((client.pod(1).address, 1501), timeout=60) as console,
        console.makefile() as replies,
    ):
        # Otherwise the system may hold a line back, until the one before it is acknowledged.
        console.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        pod = client.pod(1)
        pod.pause_clock()
        console.sendall(b"STATE\nEGG " + base64.b64encode(b"map=canal") + b"\n")
        assert [replies.readline(), replies.readline()] == ["STATE WAITING_FOR_EGG\n", "LOADED\n"]
        pod.advance_clock(until_idle=True)

        # No reply is awaited: the adapter's sync keeps these calls behind the lines.
        console.sendall(b"RUN\n")
        pod.advance_clock(until_idle=True)
        console.sendall(b"STOP\n")
        order = ["egg-file", "run", "running-mission", "stop"]
        pod.verify(order=order, egg_fields=["map=canal"], nothing_unexpected=True)

        console.sendall(b"DANCE\n")
        with pytest.raises(vpod.VpodError, match="DANCE"):
            pod.verify(nothing_unexpected=True)
