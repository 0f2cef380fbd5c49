"""Has console.py run one mission, and prints how it went."""

import os
import socket
import sys

BUTTON_PORT = 1599

first_pod = os.environ["VPOD_LEASED_ADDRESSES"].split(",")[0]
try:
    with socket.create_connection((first_pod, BUTTON_PORT), timeout=30) as console:
        outcome = console.makefile().read()
except OSError as error:
    sys.exit(f"no answer from a console at {first_pod}:{BUTTON_PORT}: {error}")
print(outcome)
sys.exit(0 if outcome == "completed" else 1)
