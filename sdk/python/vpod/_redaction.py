"""Takes secrets out of text. Only the servers know them, so they are asked."""

import re
from collections.abc import Iterable

from ._connection import Connection
from ._errors import VpodError
from .v1.server_service_pb2 import RedactTextRequest

__tracebackhide__ = True

HIDDEN = "<hidden>"
# As much as surely fits a request. It ends between words, if it can, so that no secret is split.
PIECE = re.compile(r".{1,250000}(?:\s|\Z)|.{1,250000}", re.DOTALL)


class Redactor:
    def __init__(self, servers: Iterable[Connection]) -> None:
        self._servers = list(servers)
        self.failures: dict[Connection, VpodError] = {}
        """The servers that could not help, and are not asked again."""

    def redact(self, text: str) -> str:
        return "".join(self._redact_piece(it) for it in PIECE.findall(encodable(text)))

    def _redact_piece(self, text: str) -> str:
        for server in self._servers:
            for secret in server.secrets:
                text = text.replace(secret, HIDDEN)
            if server not in self.failures:
                try:
                    [text] = server.call(RedactTextRequest(texts=[text])).texts
                except VpodError as error:
                    self.failures[server] = error
        return text


def encodable(text: str) -> str:
    """A request takes only whole characters."""
    return text.encode(errors="replace").decode()
