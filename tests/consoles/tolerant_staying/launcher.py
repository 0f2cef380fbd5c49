"""The encrypted link to a pod's launcher."""

from __future__ import annotations

import json
import os
from _socket import MSG_PEEK

from aes_ofb import Stream
from bugs import bug
from link import Link
from loop import NEVER, REPLY_TIME, STATE_TIME, TYPE_CHECKING, now, wait

if TYPE_CHECKING:
    from loop import Task

KEY = bytes.fromhex("ab" * 32)
PROOF = b"CONF"
LONGEST_FRAME = 1 << 20


class Call:
    """A call that is over, with neither `ok` nor `refused`, may or may not have had its effect."""

    def __init__(self) -> None:
        self.over = False
        self.ok = False
        self.refused = False
        self.result: object = None


class Launcher(Link):
    def __init__(self, address: str, reconnects: bool = True) -> None:
        super().__init__(address, 53290, reconnects)
        self.sending: Stream | None = None
        self.receiving: Stream | None = None
        self.online = False
        self.calls: list[Call] = []

    def opened(self) -> None:
        iv = os.urandom(16)
        if not (self.sending and bug("stale-cipher")):
            self.sending = Stream(KEY, iv)
        greeting = iv + self.sending.apply(PROOF)
        if bug("blocking-handshake"):
            self.sock.setblocking(True)
            self.sock.sendall(greeting)
            self.sock.recv(16, MSG_PEEK)
            self.sock.setblocking(False)
        else:
            self.write(greeting)
        self.deadline = now() + REPLY_TIME

    def lost(self) -> None:
        self.input = b""
        self.receiving = None
        self.online = False
        for call in self.calls:
            call.over = True
        self.calls = []

    def received(self, data: bytes) -> None:
        if not self.receiving:
            self.input += data
            if len(self.input) < 16:
                return
            self.receiving = Stream(KEY, self.input[:16])
            data, self.input = self.input[16:], b""
        self.input += self.receiving.apply(data)
        try:
            self.take_frames()
        except ValueError:
            # Replies are matched by their order, so nothing after a bad one can be trusted.
            self.drop()

    def take_frames(self) -> None:
        if not self.online and len(self.input) >= len(PROOF):
            if not self.input.startswith(PROOF):
                raise ValueError("wrong proof")
            self.input = self.input[len(PROOF) :]
            self.online = True
            self.deadline = NEVER
        while len(self.input) >= 4:
            end = 4 + int.from_bytes(self.input[:4], "little")
            if end > LONGEST_FRAME:
                raise ValueError("frame too long")
            if len(self.input) < end:
                return
            reply, self.input = json.loads(self.input[4:end]), self.input[end:]
            if not self.calls or not isinstance(reply, dict) or {"Result", "Error"} - set(reply):
                raise ValueError("not a reply")
            call = self.calls.pop(0)
            call.over, call.result = True, reply["Result"]
            call.ok = reply["Error"] is None
            call.refused = not call.ok
            self.deadline = now() + REPLY_TIME if self.calls else NEVER
            self.proved_well()

    def send(self, data: bytes) -> None:
        if self.online:
            self.write(self.sending.apply(data))

    def begin(self, method: str, *arguments: object) -> Call:
        call = Call()
        if not self.online:
            call.over = True
            return call
        text = json.dumps({"Method": method, "Args": arguments}).encode()
        self.send(len(text).to_bytes(4, "little") + text)
        if not self.calls:
            self.deadline = now() + REPLY_TIME
        self.calls.append(call)
        return call

    def poll(self) -> None:
        if not self.calls:
            self.begin("Ping", 1)

    def reach(self) -> Task:
        return (
            yield from wait(
                lambda: self.online or not (self.reconnects or self.alive()), STATE_TIME * 0.75
            )
        ) and self.online

    def alive(self) -> bool:
        return bool(self.sock) or self.deadline != NEVER

    def call(self, method: str, *arguments: object) -> Task:
        yield from self.reach()
        call = self.begin(method, *arguments)
        # The link's own deadline ends the call if no reply comes.
        yield from wait(lambda: call.over, NEVER)
        return call

    def insist(self, method: str, *arguments: object) -> Task:
        """Make a call that is safe to repeat, with one retry."""
        call = yield from self.call(method, *arguments)
        if not call.ok:
            call = yield from self.call(method, *arguments)
        return call
