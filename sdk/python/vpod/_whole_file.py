"""Writes a file whole or not at all, so that a full disk leaves the old one as it was."""

import os
import secrets
import shutil
from pathlib import Path

__tracebackhide__ = True

# The start of the name that a file has until it is complete.
DRAFT_PREFIX = ".vpod-draft-"


def write(path: Path, data: bytes) -> None:
    """An existing file keeps its permissions, and a link to it stays a link."""
    if path.exists() and not path.is_file():
        # A pipe or a device has no contents to lose, and must not be replaced.
        path.write_bytes(data)
        return
    path = path.resolve()
    draft = path.with_name(DRAFT_PREFIX + secrets.token_hex(8))
    try:
        with draft.open("xb") as file:
            if path.exists():
                # A rename would replace even a file that its owner has made read-only.
                path.open("ab").close()
                shutil.copymode(path, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
