"""Virtual Tesla pods, in vpodctl's words. The generated gRPC stubs are in `vpod.v1`."""

from ._client import Client, connect, start
from ._errors import VpodError
from ._pods import AddedFault, PodHandle, PodSet

__all__ = ["AddedFault", "Client", "PodHandle", "PodSet", "VpodError", "connect", "start"]
