"""The connection to one pod's game."""

import socket
import struct

from bugs import bug
from support import REPLY_TIME, TROUBLE, Deadline, Fault, connect, receive

PORT = 1501
CHUNK = 1000
RED_PLANET = 0
IDLE, LOADING, LOADED, LAUNCHING, RUNNING, ENDING, ABORTING = 1, 2, 3, 4, 5, 6, 10

# A message is known by its client and its number.
QUERY, RESPONSE, EGG, EGG_ACK = (4, 3), (5, 1), (0, 3), (0, 4)
RUN, STOP, ABORT = (4, 5), (4, 6), (4, 11)


class Game:
    """Connects when it has to. After an error the stream is out of step, so it is dropped."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.link: socket.socket | None = None
        self.opened: list[socket.socket] = []
        self.title = RED_PLANET
        self.sequence = 0
        self.acknowledged = False

    def close(self) -> None:
        if self.link is not None:
            self.link.close()
            self.link = None

    def send(self, message: tuple[int, int], body: bytes = b"") -> None:
        header = struct.pack("<7I", message[0], 0, 0, 0, 12 + len(body), message[1], 1)
        try:
            if self.link is None:
                self.link = connect(self.address, PORT)
                self.opened.append(self.link)
            self.link.settimeout(REPLY_TIME)
            self.link.sendall(header + body)
        except OSError:
            self.close()
            raise

    def send_egg(self, egg: bytes) -> None:
        self.acknowledged = False
        if not bug("sequence-not-reset"):
            self.sequence = 0
        for start in range(0, len(egg), CHUNK):
            chunk = egg[start : start + CHUNK]
            fields = struct.pack("<3I", self.sequence, len(egg), len(chunk))
            self.sequence += 1
            self.send(EGG, fields + chunk.ljust(CHUNK, b"\0"))

    def state(self) -> int:
        self.send(QUERY, bytes(4))
        deadline: Deadline | None = Deadline(REPLY_TIME)
        if bug("reconnect-no-timeout") and len(self.opened) > 1:
            deadline = None
        try:
            while True:
                message, body = self.read_frame(deadline)
                if message == EGG_ACK:
                    self.acknowledged = True
                    self.sequence = 0
                elif message == RESPONSE and len(body) >= 12:
                    _, state, self.title = struct.unpack_from("<3I", body)
                    return state
        except TROUBLE as error:
            if bug("timed-out-link-kept") and isinstance(error, TimeoutError):
                self.link = None
            self.close()
            raise

    def read_frame(self, deadline: Deadline | None) -> tuple[tuple[int, int], bytes]:
        client, _, _, _, length, number, _ = struct.unpack("<7I", self.read(28, deadline))
        if not 12 <= length <= 2048:
            raise Fault(f"a frame cannot have the length {length}")
        return (client, number), self.read(length - 12, deadline)

    def read(self, count: int, deadline: Deadline | None) -> bytes:
        data = b""
        while len(data) < count:
            piece = receive(self.link, count - len(data), deadline)
            if not piece:
                raise ConnectionError("the game closed the connection")
            data += piece
        return data
