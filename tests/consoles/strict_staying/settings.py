"""The site's pods, and the console's timings in seconds."""

import os

ADDRESSES = [part.strip() for part in os.environ.get("VPOD_LEASED_ADDRESSES", "").split(",")]
KEY = bytes.fromhex("ab" * 32)

PATIENCE = float(os.environ.get("CONSOLE_PATIENCE", "1"))
PERIOD = float(os.environ.get("CONSOLE_PERIOD", "0.1"))
PAUSE = 0.01
REPLY_TIMEOUT = 0.4 * PATIENCE
# A new state is seen only at the next poll.
STATE_TIMEOUT = PATIENCE + PERIOD
INSTALL_TIMEOUT = 3 * PATIENCE
SITE_TIMEOUT = 6 * PATIENCE
