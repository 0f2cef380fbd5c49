"""The `vpod` fixture of pytest, its options and its marker."""

from collections.abc import Callable, Generator
from typing import Any

import pytest

from ._client import Client
from ._fixture import Fixture, Options

__tracebackhide__ = True

OPTIONS: dict[str, tuple[Callable[[str], Any], str]] = {
    "pods": (int, "how many pods (default: the config file's, or else 8)"),
    "speed": (float, "how many times faster than real time their clocks run"),
    "seed": (int, "the same seed gives the same faults"),
    "config": (str, "the server's config file, as for a dialect or an adapter"),
    "traces": (str, "the folder for the traces of failed tests (default: vpod-traces)"),
}
FIXTURE = pytest.StashKey[Fixture]()
CLIENT = pytest.StashKey[Client]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("vpod")
    for name, (kind, meaning) in OPTIONS.items():
        group.addoption(f"--vpod-{name}", type=kind, metavar=name.upper(), help=meaning)
        parser.addini(f"vpod_{name}", meaning)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "vpod(pods, speed, seed, config): the pods of this test")
    config.stash[FIXTURE] = Fixture(getattr(config, "workerinput", {}).get("workercount", 1))
    # Later than a session's fixture would, so that the last test's tear-down can still be reported.
    config.add_cleanup(config.stash[FIXTURE].close)


def option(config: pytest.Config, name: str) -> Any:
    """A path on the command line starts at its folder, and any other at pytest's rootdir."""
    kind, value, folder = OPTIONS[name][0], config.getoption(f"vpod_{name}"), config.rootpath
    if value is not None:
        folder = config.invocation_params.dir
    elif text := config.getini(f"vpod_{name}"):
        value = kind(text)
    return folder / value if isinstance(value, str) else value


@pytest.fixture
def vpod(request: pytest.FixtureRequest) -> Client:
    """Eight fresh pods, or those that `vpodctl lease run`, `run` or `explore` has given."""
    values = {name: option(request.config, name) for name in vars(Options())}
    for marker in reversed(list(request.node.iter_markers("vpod"))):
        if marker.args or not marker.kwargs.keys() <= values.keys():
            raise TypeError(f"the marker vpod takes these keywords: {', '.join(values)}")
        values.update(marker.kwargs)
    values["config"] = values["config"] and request.config.rootpath / values["config"]
    client = request.config.stash[FIXTURE].begin(Options(**values))
    request.node.stash[CLIENT] = client
    return client


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and CLIENT in item.stash:
        fixture, client = item.config.stash[FIXTURE], item.stash[CLIENT]
        # A second failure would replace the first one's trace.
        del item.stash[CLIENT]
        failure = f"{item.nodeid}: {call.excinfo.exconly() if call.excinfo else report.longrepr}"
        folder = option(item.config, "traces") or item.config.rootpath / "vpod-traces"
        text = fixture.report(client, item.nodeid, failure, folder)
        # There it also reaches JUnit XML, and --show-capture does not hide it.
        if add_section := getattr(report.longrepr, "addsection", None):
            add_section("vpod", text)
        else:
            report.sections.append(("vpod", text))
    return report
