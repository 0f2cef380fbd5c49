"""Reads a site's address and key as users write them. It loads no gRPC, since pytest imports it."""

import re
from ipaddress import IPv4Address

__tracebackhide__ = True

KEY_BYTES = 32


def read_address(value: object) -> str:
    return str(IPv4Address(str(value).strip()))


def read_key(value: object) -> bytes:
    """Takes the bytes, or hex as tools print it. An error never quotes the key."""
    digits = value.hex() if isinstance(value, bytes | bytearray) else str(value)
    digits = re.sub(r"^\s*0x|[\s:-]", "", digits)
    if not re.fullmatch(f"[0-9a-fA-F]{{{2 * KEY_BYTES}}}", digits):
        raise ValueError(f"a key is {KEY_BYTES} bytes, or {2 * KEY_BYTES} hex digits")
    return bytes.fromhex(digits)
