"""The fixture's options, from the ini file, the command line and markers."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from ._site import read_address, read_key

__tracebackhide__ = True


def read_count(value: Any) -> int:
    count = int(str(value))
    if count < 1:
        raise ValueError
    return count


def read_speed(value: Any) -> float:
    speed = float(str(value))
    if not 0 < speed < math.inf:
        raise ValueError
    return speed


def read_seed(value: Any) -> int:
    seed = int(str(value))
    if not 0 <= seed < 2**32:
        raise ValueError
    return seed


def read_path(value: Any) -> Path:
    return Path(os.path.expanduser(value))


@dataclass(frozen=True)
class Option:
    read: Callable[[Any], Any]
    expected: str
    help: str


OPTIONS = {
    "pods": Option(
        read_count,
        "a whole number from 1",
        "how many pods (default: the config file's, or else 8)",
    ),
    "speed": Option(
        read_speed,
        "a number above 0, such as 2.5",
        "how many times faster than real time their clocks run",
    ),
    "seed": Option(
        read_seed,
        "a whole number from 0 to 4294967295",
        "the same seed gives the same faults",
    ),
    "config": Option(
        read_path,
        "a file's path",
        "the server's config file, as for a dialect or an adapter",
    ),
    "bind": Option(
        read_address,
        "an IPv4 address, such as 127.0.0.11",
        "the address of pod 1, as in the console's site file (default: free addresses)",
    ),
    "key": Option(
        read_key,
        "32 bytes, or 64 hex digits",
        "the session key with which the pods start provisioned (default: none)",
    ),
    "traces": Option(
        read_path,
        "a folder's path",
        "the folder for the traces of failed tests (default: vpod-traces)",
    ),
}
MARKER_OPTIONS = "pods", "speed", "seed", "config", "bind", "key"


def declare(parser: pytest.Parser) -> None:
    # TOML has numbers of its own. Before 9.2, pytest gives an option only one type.
    ini_type: Any = str | int | float if pytest.version_tuple[:2] >= (9, 2) else "string"
    group = parser.getgroup("vpod")
    for name, option in OPTIONS.items():
        group.addoption(f"--vpod-{name}", metavar=name.upper(), help=option.help)
        parser.addini(f"vpod_{name}", option.help, ini_type, default="")


def of_run(config: pytest.Config) -> dict[str, Any]:
    """A path on the command line starts at its folder, and any other at pytest's rootdir."""
    values = {}
    for name in OPTIONS:
        flag = config.getoption(f"vpod_{name}")
        if flag is not None:
            values[name] = checked(name, flag, f"--vpod-{name}", config.invocation_params.dir)
            continue
        try:
            setting = config.getini(f"vpod_{name}")
        except TypeError as error:
            raise pytest.UsageError(f"{error}; put it in quotes") from None
        values[name] = checked(name, setting, f"vpod_{name}", config.rootpath)
    return values


def of_test(item: pytest.Item, run_values: dict[str, Any]) -> dict[str, Any]:
    values = {name: run_values[name] for name in MARKER_OPTIONS}
    for marker in reversed(list(item.iter_markers("vpod"))):
        if marker.args or not marker.kwargs.keys() <= values.keys():
            raise TypeError(f"the marker vpod takes these keywords: {', '.join(values)}")
        for name, value in marker.kwargs.items():
            values[name] = checked(name, value, f"the marker's {name}", item.config.rootpath)
    return values


def checked(name: str, value: Any, shown_name: str, folder: Path) -> Any:
    if value is None or value == "":
        return None
    option = OPTIONS[name]
    try:
        value = option.read(value)
    except (TypeError, ValueError):
        # A mistyped key is still nearly the key.
        quoted = "" if name == "key" else f", not {value!r}"
        raise pytest.UsageError(f"{shown_name} takes {option.expected}{quoted}") from None
    return folder / value if isinstance(value, Path) else value
