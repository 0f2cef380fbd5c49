"""The thread that owns one pod's game connection."""

import socket
import struct
import threading
import time

import munga
import net
from bugs import bug
from settings import PATIENCE, PAUSE, PERIOD, REPLY_TIMEOUT


class Sample:
    """The outcome of one poll. Its state is None if the pod did not answer."""

    def __init__(self, asked: float, state: int | None = None, game: int | None = None) -> None:
        self.asked = asked
        self.state = state
        self.game = game


class GameLink(threading.Thread):
    def __init__(self, address: str) -> None:
        super().__init__(daemon=True)
        self.address = address
        self.sample = self.last_answer = Sample(0.0)
        self.acked = False
        self.wake = threading.Event()
        self.lock = threading.Lock()
        self.sock: socket.socket | None = None
        self.buffer = b""
        self.outbox = b""
        self.ending: tuple[int, int] | None = None
        self.end_tries = 0
        self.next_end = 0.0

    def order(self, frames: bytes) -> None:
        with self.lock:
            self.outbox = frames
            if self.ending == munga.STOP or not bug("stale-abort"):
                self.ending = None
        self.wake.set()

    def end_mission(self, kind: tuple[int, int]) -> None:
        # This stands until the next order, since a pod may be away, or get its egg late.
        with self.lock:
            self.outbox, self.ending, self.end_tries = b"", kind, 0
        self.wake.set()

    def run(self) -> None:
        failures = 0
        while not (bug("gives-up") and failures >= 5):
            self.wake.clear()
            asked = time.monotonic()
            try:
                if self.sock is None:
                    self.sock = net.connect(self.address, munga.PORT)
                self.send_orders()
                self.sample = self.last_answer = self.poll(asked)
                failures = 0
            except OSError:
                self.disconnect()
                self.sample = Sample(asked)
                failures += 1
                if bug("reconnect-storm"):
                    time.sleep(PAUSE)
                    continue
            self.wake.wait(max(asked + PERIOD - time.monotonic(), PAUSE))

    def disconnect(self) -> None:
        if self.sock is not None:
            net.discard(self.sock)
            self.sock = None
        if not bug("stale-buffer"):
            self.buffer = b""

    def send_orders(self) -> None:
        with self.lock:
            frames, self.outbox = self.outbox or self.due_ending(), b""
        if frames:
            net.send(self.sock, frames)

    def due_ending(self) -> bytes:
        kind, now = self.ending, time.monotonic()
        if kind is None:
            return b""
        # The first try does not depend on the reported state, which may be old or wrong.
        if self.end_tries:
            if bug("end-sent-once"):
                return b""
            if self.sample.state in (None, munga.IDLE) or now < self.next_end:
                return b""
        # A pod that keeps ignoring one of the two messages may still obey the other.
        if self.end_tries >= 2 and self.end_tries % 2 == 0:
            kind = munga.ABORT if kind == munga.STOP else munga.STOP
        self.end_tries += 1
        self.next_end = now + min(0.3 * self.end_tries, 3) * PATIENCE + PERIOD
        return munga.message(kind)

    def poll(self, asked: float) -> Sample:
        net.send(self.sock, munga.message(munga.QUERY))
        deadline = None if bug("no-reply-timeout") else time.monotonic() + REPLY_TIMEOUT
        while True:
            kind, body = self.read_frame(deadline)
            if kind == munga.EGG_ACK:
                self.acked = True
            elif kind == munga.STATE_RESPONSE:
                _, state, game = struct.unpack_from("<3I", body)
                if state not in munga.STATE_NAMES and not bug("unknown-state"):
                    raise net.ProtocolError(f"unknown state {state}")
                return Sample(asked, state, game)

    def read_frame(self, deadline: float | None) -> tuple[tuple[int, int], bytes]:
        self.fill(28, deadline)
        client, _, _, _, length, message, _ = struct.unpack_from("<7I", self.buffer)
        kind = (client, message)
        if not (24 if kind == munga.STATE_RESPONSE else 12) <= length <= 4096:
            raise net.ProtocolError(f"impossible length {length}")
        end = 16 + length
        if not bug("short-read"):
            self.fill(end, deadline)
        body, self.buffer = self.buffer[28:end], self.buffer[end:]
        return kind, body

    def fill(self, size: int, deadline: float | None) -> None:
        while len(self.buffer) < size:
            self.buffer += net.receive(self.sock, deadline)
