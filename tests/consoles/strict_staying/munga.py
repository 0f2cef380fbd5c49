"""The frames of the game's protocol."""

import struct
import time

PORT = 1501
RED_PLANET = 0
CHUNK = 1000

QUERY, RUN, STOP, ABORT = (4, 3), (4, 5), (4, 6), (4, 11)
STATE_RESPONSE, EGG_FILE, EGG_ACK = (5, 1), (0, 3), (0, 4)

IDLE, LOADED, RUNNING = 1, 3, 5
STATE_NAMES: dict[int | None, str] = {
    None: "offline",
    1: "WaitingForEgg",
    2: "LoadingMission",
    3: "WaitingForLaunch",
    4: "LaunchingMission",
    5: "RunningMission",
    6: "EndingMission",
    8: "SuspendingMission",
    9: "ResumingMission",
    10: "AbortingMission",
}


def frame(kind: tuple[int, int], body: bytes = b"") -> bytes:
    stamp = int(time.monotonic() * 1000) & 0xFFFFFFFF
    return struct.pack("<7I", kind[0], 0, 0, stamp, 12 + len(body), kind[1], 1) + body


def message(kind: tuple[int, int]) -> bytes:
    return frame(kind, bytes(4) if kind in (QUERY, STOP) else b"")


def egg_frames(addresses: list[str]) -> bytes:
    lines = ["[mission]", "adventure=Red Planet", "map=canal", "scenario=race", "[pilots]"]
    lines += [f"pilot={address}" for address in addresses]
    for number, address in enumerate(addresses, 1):
        lines += [f"[{address}]", f"name=Pilot {number}"]
    egg = "".join(line + "\0" for line in lines).encode()
    chunks = [egg[start : start + CHUNK] for start in range(0, len(egg), CHUNK)]
    return b"".join(
        frame(EGG_FILE, struct.pack(f"<3I{CHUNK}s", number, len(egg), len(chunk), chunk))
        for number, chunk in enumerate(chunks)
    )
