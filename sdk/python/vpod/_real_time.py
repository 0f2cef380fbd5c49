"""A clock that goes on while a test freezes time."""

import time
from functools import partial

# freezegun replaces the function in every module that has it, but not inside a partial.
monotonic = partial(time.monotonic)
