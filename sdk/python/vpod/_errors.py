"""The one error that vPOD raises, and its warnings."""

import warnings
from collections.abc import Iterable
from typing import Any

import grpc
from google.rpc.error_details_pb2 import ErrorInfo
from google.rpc.status_pb2 import Status


class VpodError(Exception):
    """A refusal, a check that did not hold, or no answer. The message is the server's own."""

    # Tracebacks then show the name by which users import it.
    __module__ = "vpod"

    code: str
    """The gRPC code, such as "failed_precondition"."""
    reason: str
    """The cause for programs, such as "EXPECTATION_FAILED". It may be empty."""

    def __init__(self, message: str, code: str = "unknown", reason: str = "") -> None:
        super().__init__(message)
        self.code, self.reason = code, reason


def warn_of(texts: Iterable[str]) -> None:
    """Shows a server's warnings, such as what a wipe has left."""
    for text in texts:
        # This passes the filters by, since `-W error` must not fail a wipe that has worked.
        warnings.showwarning(UserWarning(f"vpod: {text}"), UserWarning, __file__, 0)


def from_grpc(error: grpc.RpcError, address: str) -> VpodError:
    assert isinstance(error, grpc.Call)
    trailers: Any = error.trailing_metadata() or ()
    status, info = (
        Status.FromString(dict(trailers).get("grpc-status-details-bin", b"")),
        ErrorInfo(),
    )
    for detail in status.details:
        detail.Unpack(info)
    code, message = error.code().name.lower(), error.details() or ""
    if not info.reason and code in ("unavailable", "deadline_exceeded"):
        message = f"no answer from {address}: {message}"
    return VpodError(message, code, info.reason)
