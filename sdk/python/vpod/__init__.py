"""Virtual Tesla pods, in vpodctl's words. The generated gRPC stubs are in `vpod.v1`."""

from importlib import import_module
from typing import TYPE_CHECKING

# It must get the real clock before a test can replace it.
from . import _real_time  # noqa: F401

__all__ = [
    "AddedFault",
    "Client",
    "CommandResult",
    "PodHandle",
    "PodSet",
    "RunningConsole",
    "VpodError",
    "connect",
    "start",
]

if TYPE_CHECKING:
    from ._client import Client, connect, start
    from ._commands import CommandResult, RunningConsole
    from ._errors import VpodError
    from ._pods import AddedFault, PodHandle, PodSet
else:
    _MODULES = {
        "AddedFault": "._pods",
        "Client": "._client",
        "CommandResult": "._commands",
        "RunningConsole": "._commands",
        "PodHandle": "._pods",
        "PodSet": "._pods",
        "VpodError": "._errors",
        "connect": "._client",
        "start": "._client",
    }

    def __getattr__(name: str) -> object:
        """pytest imports this package in every run, so gRPC is loaded only on first use."""
        if name not in _MODULES:
            raise AttributeError(f"module 'vpod' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name], __name__), name)
