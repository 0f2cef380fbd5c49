"""The report of a failed test. vpodctl makes it, and saves the trace."""

from dataclasses import dataclass
from pathlib import Path

from ._client import Client

__tracebackhide__ = True


@dataclass(frozen=True)
class Failure:
    test: str
    message: str
    # What the test printed.
    output: str


class Reporter:
    """Reports the failures of one test."""

    def __init__(self, client: Client, is_leased: bool, is_run: bool) -> None:
        self._client = client
        self._is_leased = is_leased
        self._is_run = is_run
        self.has_reported = False

    def redact(self, texts: list[str]) -> list[str]:
        """Returns the same texts without secrets."""
        answer = self._client._ask_vpodctl("redact", texts=texts)
        return list(answer["texts"])

    def report(self, failure: Failure, folder: Path, texts: list[str]) -> tuple[str, list[str]]:
        """Returns the report, and `texts` without secrets."""
        self.has_reported = True
        scope = self._client._scope
        answer = self._client._ask_vpodctl(
            "report",
            name=failure.test,
            failure=failure.message,
            output="\n".join([failure.output, *scope.failed_commands]).strip(),
            commands=[it.look() for it in [*scope.commands, *scope.consoles]],
            seed=self._client.seed,
            seedOption=None if self._is_leased else "--vpod-seed",
            start=scope.start,
            serverLogStart=scope.server_log_start,
            traceFolder=None if self._is_run else folder,
            texts=texts,
        )
        lines = [answer["report"]]
        if answer["hasSilentServer"] and scope.own_server:
            lines += self.redact(scope.own_server.describe_exit())
        return "\n".join(lines), answer["texts"]
