"""What each release's package offered is still there."""

import inspect
from pathlib import Path

import vpod
from vpod import _options, _words


def offered():
    yield from (f"option {it}" for it in _options.OPTIONS)
    for kind in _words.FaultOptions, _words.Settings:
        yield from (f"{kind.__name__} {it}" for it in kind.__annotations__)
    things = {name: getattr(vpod, name) for name in vpod.__all__}
    for owner, kind in list(things.items()):
        if inspect.isclass(kind) and kind is not vpod.VpodError:
            own = (it for it in dir(kind) if not it.startswith("_"))
            things |= {f"{owner}.{it}": getattr(kind, it) for it in own}
    for name, thing in things.items():
        yield name
        if inspect.isfunction(thing):
            for place, it in enumerate(inspect.signature(thing).parameters.values()):
                where = "" if it.kind in (it.KEYWORD_ONLY, it.VAR_KEYWORD) else f" at {place}"
                if it.name != "self":
                    yield f"{name} {it.name}{where}"


def test_all_that_was_released_is_offered():
    files = list((Path(__file__).parents[3] / "tests/released").glob("*/python.txt"))
    assert files
    for file in files:
        assert set(file.read_text().splitlines()) - set(offered()) == set()
