"""The operator: presses the site's buttons, and then flies one mission."""

import os
import sys
import time
from _socket import AF_UNIX, SOCK_STREAM, socket

PANEL = "\0pod-console-" + os.environ["VPOD_LEASED_ADDRESSES"].split(",")[0]
LONGEST_WAIT = 8.0
# Each button has the seconds that the operator lets pass after it.
BUTTONS = {
    "quit": 0,
    "install": 0,
    "launch": 0,
    "volume 60": 0,
    "load": 0.15,
    "run": 0.3,
    "stop": 0,
}


def press(button: str) -> str:
    deadline = time.monotonic() + LONGEST_WAIT
    sock = socket(AF_UNIX, SOCK_STREAM)
    try:
        sock.settimeout(LONGEST_WAIT)
        # The console may still be starting.
        while sock.connect_ex(PANEL):
            if time.monotonic() >= deadline:
                sys.exit("the console is not open")
            time.sleep(0.02)
        sock.settimeout(max(0.01, deadline - time.monotonic()))
        sock.sendall(button.encode() + b"\n")
        return sock.recv(64).decode().strip() or "no answer"
    except OSError:
        return "no answer"
    finally:
        sock.close()


for name, pause in BUTTONS.items():
    print(f"{name}: {press(name)}", flush=True)
    time.sleep(pause)
