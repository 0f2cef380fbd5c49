"""The link to a pod's game."""

from __future__ import annotations

import struct

from bugs import bug
from link import Link
from loop import NEVER, REPLY_TIME, now

IDLE, LOADING, LOADED, LAUNCHING, RUNNING, ENDING, ABORTING = 1, 2, 3, 4, 5, 6, 10
QUERY, RUN, STOP, ABORT = (4, 3), (4, 5), (4, 6), (4, 11)
EGG, EGG_ACK, STATE_RESPONSE = (0, 3), (0, 4), (5, 1)
RED_PLANET = 0
HEADER = struct.Struct("<7I")
CHUNK = 1000


class Game(Link):
    def __init__(self, address: str) -> None:
        super().__init__(address, 1501)
        # The state is None unless it was asked for after the last command.
        self.state: int | None = None
        self.game: int | None = None
        self.asking = False
        self.answer_is_old = False
        self.holds_egg = False

    def send(self, message: tuple[int, int], body: bytes = b"") -> None:
        stamp = int(now() * 1000) & 0xFFFFFFFF
        self.write(HEADER.pack(message[0], 0, 0, stamp, 12 + len(body), message[1], 1) + body)

    def poll(self) -> None:
        if self.connected and not self.asking:
            self.asking = True
            self.answer_is_old = False
            self.deadline = NEVER if bug("poll-latch") else now() + REPLY_TIME
            self.send(QUERY, bytes(4))

    def doubt(self) -> None:
        self.state = None
        self.answer_is_old = True

    def command(self, message: tuple[int, int]) -> None:
        self.send(message, bytes(4) if message == STOP else b"")
        if message != RUN:
            self.holds_egg = False
        self.doubt()

    def send_egg(self, egg: bytes) -> None:
        for sequence, start in enumerate(range(0, len(egg), CHUNK)):
            chunk = egg[start : start + CHUNK]
            self.send(EGG, struct.pack(f"<3I{CHUNK}s", sequence, len(egg), len(chunk), chunk))
        self.holds_egg = False
        self.doubt()

    def opened(self) -> None:
        self.poll()

    def lost(self) -> None:
        if not bug("stale-input"):
            self.input = b""
        self.state = None
        self.asking = False
        self.holds_egg = False

    def received(self, data: bytes) -> None:
        self.input += data
        while len(self.input) >= HEADER.size:
            client, _, _, _, length, message, _ = HEADER.unpack_from(self.input)
            is_state = (client, message) == STATE_RESPONSE
            if not (24 if is_state else 12) <= length <= 2048:
                self.drop()
                return
            end = 16 + length
            if len(self.input) < end and not bug("short-read"):
                return
            body, self.input = self.input[HEADER.size : end], self.input[end:]
            if is_state:
                self.take_state(body)
            elif (client, message) == EGG_ACK:
                self.holds_egg = True

    def take_state(self, body: bytes) -> None:
        _, state, self.game = struct.unpack_from("<3I", body)
        self.asking = False
        self.deadline = NEVER
        self.proved_well()
        if self.answer_is_old:
            self.poll()
        else:
            self.state = state
            self.holds_egg |= state in (LOADING, LOADED, LAUNCHING, RUNNING)
