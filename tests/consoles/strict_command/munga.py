"""One pod's game, over the Munga protocol."""

import struct
import time

from bugs import bug
from link import REPLY_TIME, Late, Link, Lost, Trouble, after

PORT = 1501
CHUNK = 1000
RED_PLANET = 0
STATE_QUERY, STATE_RESPONSE, EGG_FILE, EGG_ACK = (4, 3), (5, 1), (0, 3), (0, 4)
RUN, STOP, ABORT = (4, 5), (4, 6), (4, 11)
IDLE, LOADING, LOADED, LAUNCHING, RUNNING, ENDING, ABORTING = 1, 2, 3, 4, 5, 6, 10


class Game:
    def __init__(self, address: str) -> None:
        self.address = address
        self.link: Link | None = None
        # A pod that may hold a mission of ours is owed an Abort if we fail.
        self.engaged = False

    def connect(self) -> None:
        if self.link is None:
            self.link = Link(self.address, PORT)

    def close(self) -> None:
        if self.link is not None:
            self.link.close()
            self.link = None

    def connected(self) -> Link:
        if self.link is None:
            raise Lost(f"{self.address}: not connected")
        return self.link

    def send(self, kind: tuple[int, int], body: bytes = b"") -> None:
        stamp = int(time.monotonic() * 1000) & 0xFFFFFFFF
        header = struct.pack("<7I", kind[0], 0, 0, stamp, 12 + len(body), kind[1], 1)
        self.connected().send(header + body)

    def receive(self, wanted: tuple[int, int], deadline: float | None) -> bytes:
        link = self.connected()
        read = link.read_some if bug("short-read") else link.read
        while True:
            header = read(28, deadline)
            if len(header) != 28:
                raise Trouble(f"{self.address}: a short header")
            client, _, _, _, length, message, _ = struct.unpack("<7I", header)
            kind = (client, message)
            if kind not in (STATE_RESPONSE, EGG_ACK) or not 12 <= length <= 2 * CHUNK:
                raise Trouble(f"{self.address}: a damaged frame")
            body = read(length - 12, deadline) if length > 12 else b""
            if kind == wanted:
                return body

    def query(self) -> tuple[int, int]:
        """Return the state and the game that the pod reports."""
        self.send(STATE_QUERY, bytes(4))
        body = self.receive(STATE_RESPONSE, None if bug("reply-no-timeout") else after(REPLY_TIME))
        if len(body) < 12:
            raise Trouble(f"{self.address}: a short StateResponse")
        _, state, game = struct.unpack_from("<3I", body)
        return state, game

    def expect(self, *allowed: int) -> int:
        state, game = self.query()
        if game != RED_PLANET and not bug("game-unchecked"):
            raise Trouble(f"{self.address}: runs game {game}")
        if state not in allowed:
            raise Trouble(f"{self.address}: in state {state}, and not one of {allowed}")
        return state

    def load(self, egg: bytes) -> None:
        # The egg can load even if its EggAck never comes.
        if not bug("engaged-after-ack"):
            self.engaged = True
        try:
            self.send_egg(egg)
        except Late:
            if not bug("egg-resent"):
                raise
            self.send_egg(egg)
        self.engaged = True

    def send_egg(self, egg: bytes) -> None:
        for number, start in enumerate(range(0, len(egg), CHUNK)):
            chunk = egg[start : start + CHUNK]
            fields = struct.pack("<3I", number, len(egg), len(chunk))
            self.send(EGG_FILE, fields + chunk.ljust(CHUNK, b"\0"))
        self.receive(EGG_ACK, after(REPLY_TIME))
