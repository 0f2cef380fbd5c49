"""Turns vpodctl's words into the API's messages."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypeVar, get_args

from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from . import _words as words
from .v1.check_service_pb2 import EggFieldExpectation, EventPattern
from .v1.fault_pb2 import Fault, Trigger
from .v1.settings_pb2 import Settings, Timings

__tracebackhide__ = True

M = TypeVar("M", bound=Message)
T = TypeVar("T")


def seconds(time: words.Duration) -> float:
    if not isinstance(time, int | float | timedelta):
        raise TypeError(f"give a time as seconds or a timedelta, not as {time!r}")
    return time.total_seconds() if isinstance(time, timedelta) else time


def each(items: str | Iterable[str]) -> list[str]:
    """A text is a list with commas, as on vpodctl's command line."""
    return items.split(",") if isinstance(items, str) else list(items)


def find(word: str, choices: Mapping[str, T]) -> T | None:
    """In any letter case, and with or without dashes."""

    def plain(text: str) -> str:
        return text.strip().lower().replace("-", "").replace("_", "")

    return next((value for it, value in choices.items() if plain(it) == plain(word)), None)


def choose(word: str, choices: Mapping[str, T], what: str) -> T:
    if (found := find(word, choices)) is None:
        raise ValueError(f"{word!r} is no {what}; choose from: {', '.join(choices) or 'none'}")
    return found


def convert(field: Any, value: Any) -> Any:
    if field.enum_type and isinstance(value, str):
        return choose(value, words.ENUMS[field.enum_type.name], field.enum_type.name)
    if field.message_type and field.message_type.name == "Duration":
        return timedelta(seconds=seconds(value))
    return value


def build(kind: type[M], /, **values: Any) -> M:
    """Takes words for enums and seconds for durations, and leaves out None."""
    fields, converted = kind.DESCRIPTOR.fields_by_name, {}
    for name, value in values.items():
        if value is not None:
            field = fields[name]
            items = value.split(",") if field.is_repeated and isinstance(value, str) else value
            converted[name] = (
                [convert(field, it) for it in items] if field.is_repeated else convert(field, value)
            )
    return kind(**converted)


def named_event(name: str) -> dict[str, Any]:
    """A message, a state or else a launcher method, which the server checks."""
    for field, enum in ("message", "MungaMessage"), ("state", "MissionState"):
        if number := find(name, words.ENUMS[enum]):
            return {field: number}
    return {"method": name.strip()}


def fault(kind: str, options: Mapping[str, Any], trigger: Trigger, **more: Any) -> Fault:
    kinds = {it: it.replace("-", "_") for it in get_args(words.FaultKind)}
    name = choose(kind, kinds, "fault")
    effect = Fault.DESCRIPTOR.fields_by_name[name].message_type
    assert effect
    fields = {words.WORDS.get(it.name, it.name): it.name for it in effect.fields}
    values = {choose(key, fields, f"option of {kind}"): it for key, it in options.items()}
    more[name] = build(GetMessageClass(effect), **values)
    return build(Fault, trigger=trigger if trigger.ListFields() else None, **more)


def settings(options: Mapping[str, Any]) -> tuple[Settings, Sequence[str]]:
    """With the paths of the fields that are to change."""
    known = {it: it for it in words.Settings.__annotations__}
    values = {choose(key, known, "setting"): it for key, it in options.items()}
    timings = {it[: -len("_time")]: values.pop(it) for it in list(values) if it.endswith("_time")}
    paths = [*values, *(f"timings.{it}" for it in timings)]
    return build(Settings, **values, timings=build(Timings, **timings)), paths


def pattern(**values: Any) -> EventPattern | None:
    event = build(EventPattern, **values)
    return event if event.ListFields() else None


def egg_field(text: str, absent: bool) -> EggFieldExpectation:
    name, has_value, value = text.partition("=")
    # A pilot's section is named by an address, so the last dot divides.
    section, _, key = name.rpartition(".")
    return EggFieldExpectation(
        section=section, key=key, value=value if has_value else None, absent=absent
    )
