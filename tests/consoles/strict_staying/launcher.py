"""One encrypted connection to a pod's launcher."""

import json
import os
import socket
import struct
import time

import aes_ofb
import net
from bugs import bug
from settings import KEY, REPLY_TIMEOUT

PORT = 53290


class CallError(Exception):
    """The launcher did not do what was asked, but the connection is still good."""


class Cipher(aes_ofb.Stream):
    def __del__(self) -> None:
        # The console stays open all day, so OpenSSL's memory must be given back.
        aes_ofb.OPENSSL.EVP_CIPHER_CTX_free(self.context)


class Launcher:
    def __init__(self, address: str) -> None:
        self.address = address
        self.sock: socket.socket | None = None
        self.sending: Cipher | None = None
        self.receiving: Cipher | None = None
        self.buffer = b""

    def open(self) -> None:
        self.sock = net.connect(self.address, PORT)
        self.buffer = b""
        try:
            iv = os.urandom(16)
            if self.sending is None or not bug("cipher-reused"):
                self.sending = Cipher(KEY, iv)
            net.send(self.sock, iv + self.sending.apply(b"CONF"))
            deadline = time.monotonic() + REPLY_TIMEOUT
            self.receiving = Cipher(KEY, self.take(16, deadline))
            if self.receiving.apply(self.take(4, deadline)) != b"CONF":
                raise net.ProtocolError("wrong proof")
        except OSError:
            self.close()
            raise

    def close(self, cleanly: bool = False) -> None:
        if self.sock is None:
            return
        if cleanly:
            self.sock.close()
        else:
            net.discard(self.sock)
        self.sock = None

    def take(self, size: int, deadline: float) -> bytes:
        while len(self.buffer) < size:
            self.buffer += net.receive(self.sock, deadline)
        data, self.buffer = self.buffer[:size], self.buffer[size:]
        return data

    def send(self, data: bytes) -> None:
        net.send(self.sock, self.sending.apply(data))

    def call(self, method: str, *args: object) -> object:
        if self.sock is None:
            self.open()
        text = json.dumps({"Method": method, "Args": args}).encode()
        try:
            self.send(struct.pack("<I", len(text)) + text)
            result, error = self.read_reply()
        except OSError as problem:
            # Replies have no ids, so a late one would be taken for the next call's.
            if not (bug("late-reply-kept") and isinstance(problem, TimeoutError)):
                self.close()
            raise
        if error is not None:
            raise CallError(f"{method}: {error!a}")
        return result

    def read_reply(self) -> tuple[object, object]:
        deadline = time.monotonic() + REPLY_TIMEOUT
        length = int.from_bytes(self.receiving.apply(self.take(4, deadline)), "little")
        if not 0 < length <= 1 << 20:
            raise net.ProtocolError(f"impossible length {length}")
        try:
            reply = json.loads(self.receiving.apply(self.take(length, deadline)))
            return reply["Result"], reply["Error"]
        except (ValueError, KeyError, TypeError) as problem:
            raise net.ProtocolError("unreadable reply") from problem
