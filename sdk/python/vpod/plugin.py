"""The `vpod` fixture of pytest, its options and its marker.

pytest loads this module in every run, so it imports gRPC only once a test asks for the fixture.
"""

import re
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from . import _options

if TYPE_CHECKING:
    from ._client import Client
    from ._fixture import Fixture  # noqa: F401
    from ._report import Reporter

__tracebackhide__ = True

# A key or a token is at least this long, however it is written.
LONG_WORD = re.compile(r"\S{32,}")
RUN_OPTIONS = pytest.StashKey[dict[str, Any]]()
FIXTURE = pytest.StashKey["Fixture"]()
REPORTER = pytest.StashKey["Reporter"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    _options.declare(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "vpod(pods, speed, seed, config, bind, key): the pods of this test"
    )
    config.stash[RUN_OPTIONS] = _options.of_run(config)


@pytest.fixture
def vpod(request: pytest.FixtureRequest) -> Generator["Client", None, None]:
    """Eight fresh pods, or those that `vpodctl lease run`, `run` or `explore` has leased."""
    from ._fixture import Fixture, Options

    config = request.config
    if FIXTURE not in config.stash:
        config.stash[FIXTURE] = Fixture(getattr(config, "workerinput", {}).get("workercount", 1))
        # Later than a session's fixture would, so that the last tear-down can still be reported.
        config.add_cleanup(config.stash[FIXTURE].close)
    fixture = config.stash[FIXTURE]
    client = fixture.begin(Options(**_options.of_test(request.node, config.stash[RUN_OPTIONS])))
    reporter = request.node.stash[REPORTER] = fixture.reporter(client)
    yield client
    # The report of a test that has failed tells how its consoles have ended.
    if not reporter.has_reported:
        fixture.stop_consoles(client)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    reporter = item.stash.get(REPORTER, None)
    if reporter is None:
        return report
    try:
        if report.failed:
            add_report(reporter, item, call, report)
        # The tear-down's report has all the output again, and JUnit XML takes it from there.
        if reporter.has_reported and report.sections:
            titles, texts = zip(*report.sections, strict=True)
            report.sections = list(zip(titles, reporter.redact(list(texts)), strict=True))
    except Exception as error:
        # An exception from this hook would end the whole run.
        hide_long_words(report)
        cause = f"The report cannot be made, so every long word is hidden: {error!r}"
        report.sections.append(("vpod", cause))
    if call.when == "teardown":
        # If the test is run again, it gets another.
        del item.stash[REPORTER]
        item.config.stash[FIXTURE].end()
    return report


def hide_long_words(report: pytest.TestReport) -> None:
    """Only vpodctl can tell which words are secrets."""
    if report.failed:
        report.longrepr = LONG_WORD.sub("<hidden>", report.longreprtext)
    report.sections = [(title, LONG_WORD.sub("<hidden>", text)) for title, text in report.sections]


def add_report(
    reporter: "Reporter", item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport
) -> None:
    from ._report import Failure

    cause = call.excinfo.exconly() if call.excinfo else report.longrepr
    output = "\n".join(f"{title}:\n{text}" for title, text in report.sections)
    folder = item.config.stash[RUN_OPTIONS]["traces"] or item.config.rootpath / "vpod-traces"
    failure = Failure(item.name, f"{item.nodeid}: {cause}", output)
    traceback = report.longreprtext
    text, [summary, redacted] = reporter.report(failure, folder, [str(cause), traceback])

    if redacted != traceback:
        # pytest's own form cannot be edited. The first line of a text is its summary.
        report.longrepr = f"{summary}\n\n{redacted}\n\n{text}"
    elif add_section := getattr(report.longrepr, "addsection", None):
        # There it also reaches JUnit XML, and --show-capture does not hide it.
        add_section("vpod", text)
    else:
        report.sections.append(("vpod", text))
