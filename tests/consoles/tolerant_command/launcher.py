"""The encrypted connection to one pod's launcher."""

import json
import os
import socket
import struct
import time

from aes_ofb import Stream
from bugs import bug
from support import PAUSE, REPLY_TIME, TROUBLE, Deadline, Fault, connect, receive

PORT = 53290
SESSION_KEY = bytes.fromhex("ab" * 32)
TRIES = 3


class Refused(Fault):
    """The launcher answered a call with an error."""


class Launcher:
    """Connects when it has to. After an error the stream is out of step, so it is dropped."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.link: socket.socket | None = None
        self.outgoing: Stream | None = None
        self.incoming: Stream | None = None

    def close(self) -> None:
        if self.link is not None:
            self.link.close()
            self.link = None

    def open(self) -> None:
        self.link = connect(self.address, PORT)
        iv = os.urandom(16)
        self.outgoing = Stream(SESSION_KEY, iv)
        self.link.sendall(iv + self.outgoing.apply(b"CONF"))
        their_iv = self.read(16, Deadline(REPLY_TIME))
        if self.incoming is None or not bug("cipher-kept"):
            self.incoming = Stream(SESSION_KEY, their_iv)
        if self.incoming.apply(self.read(4, Deadline(REPLY_TIME))) != b"CONF":
            raise Fault("the launcher's proof is wrong")

    def read(self, count: int, deadline: Deadline) -> bytes:
        data = b""
        while len(data) < count:
            piece = receive(self.link, count - len(data), deadline)
            if not piece:
                if not bug("launcher-eof-spin"):
                    raise ConnectionError("the launcher closed the connection")
                time.sleep(PAUSE)
                deadline = Deadline(REPLY_TIME)
            data += piece
        return data

    def write(self, data: bytes) -> None:
        self.link.settimeout(REPLY_TIME)
        self.link.sendall(self.outgoing.apply(data))

    def read_reply(self) -> dict:
        deadline = Deadline(REPLY_TIME)
        (length,) = struct.unpack("<I", self.incoming.apply(self.read(4, deadline)))
        if not 0 < length <= 1 << 20:
            raise Fault(f"a reply cannot have the length {length}")
        text = self.incoming.apply(self.read(length, deadline))
        try:
            reply = json.loads(text)
        except ValueError:
            if bug("garbled-reply-uncaught"):
                raise
            reply = None
        if not isinstance(reply, dict) or not {"Result", "Error"} <= reply.keys():
            raise Fault("the reply is garbled")
        return reply

    def call_once(self, method: str, *arguments: object) -> object:
        request = json.dumps({"Method": method, "Args": arguments}).encode()
        try:
            if self.link is None:
                self.open()
            self.write(struct.pack("<I", len(request)) + request)
            reply = self.read_reply()
        except TROUBLE:
            self.close()
            raise
        if reply["Error"] is not None:
            raise Refused(f"{method}: {reply['Error']}")
        return reply["Result"]

    def call(self, method: str, *arguments: object) -> object:
        """Retries over a new connection, so it is only for calls that do no harm twice."""
        for _ in range(TRIES - 1):
            try:
                return self.call_once(method, *arguments)
            except Refused:
                raise
            except TROUBLE:
                time.sleep(PAUSE * 3)
        return self.call_once(method, *arguments)

    def records(self, method: str) -> list[dict]:
        result = self.call(method)
        if not isinstance(result, list) or not all(isinstance(item, dict) for item in result):
            raise Fault(f"{method}: the result is garbled")
        return result
