"""Calls to a pod's launcher, over the secure stream."""

import json
import os
import time

from aes_ofb import Stream
from bugs import bug
from link import PAUSE, REPLY_TIME, Closed, Link, Trouble, after

PORT = 53290
KEY = bytes.fromhex("ab" * 32)
LONGEST_REPLY = 1 << 20


class CallFailed(Trouble):
    """The launcher answered with an error."""


class Launcher:
    def __init__(self, address: str) -> None:
        self.link = Link(address, PORT)
        try:
            iv = os.urandom(16)
            self.outgoing = Stream(KEY, iv)
            self.link.send(iv)
            self.incoming = Stream(KEY, self.link.read(16, after(REPLY_TIME)))
            self.write(b"CONF")
            if self.read(4, after(REPLY_TIME)) != b"CONF":
                raise Trouble(f"{self.link.name}: a wrong proof")
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Launcher":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.link.close()

    def write(self, data: bytes) -> None:
        self.link.send(self.outgoing.apply(data))

    def read(self, count: int, deadline: float) -> bytes:
        while True:
            try:
                return self.incoming.apply(self.link.read(count, deadline))
            except Closed:
                if not bug("launcher-eof-loop"):
                    raise
                time.sleep(PAUSE)
                deadline = after(REPLY_TIME)

    def post(self, method: str, *args: object) -> None:
        text = json.dumps({"Method": method, "Args": args}).encode()
        self.write(len(text).to_bytes(4, "little") + text)

    def call(self, method: str, *args: object) -> object:
        self.post(method, *args)
        deadline = after(REPLY_TIME)
        length = int.from_bytes(self.read(4, deadline), "little")
        if length > LONGEST_REPLY:
            raise Trouble(f"{self.link.name}: a reply of {length} bytes")
        try:
            reply = json.loads(self.read(length, deadline))
            result, error = reply["Result"], reply["Error"]
        except (ValueError, KeyError, TypeError) as damage:
            raise Trouble(f"{self.link.name}: a damaged reply to {method}") from damage
        if error is not None:
            raise CallFailed(f"{self.link.name}: {method}: {error}")
        return result
