"""Measures what `vpodctl explore` finds in the consoles of this folder, with no hint.

    python3 trial.py CONSOLE             explores each of its planted bugs
    python3 trial.py CONSOLE --rounds N  explores it N times with no bug

VPOD_BIN names the folder of the programs.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
CONSOLES = ["strict_command", "tolerant_command", "strict_staying", "tolerant_staying"]
KEYS = f"setup = ['provision --all --key {'ab' * 32}']\n"
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(HERE)}


def script(console: str, name: str) -> list[str]:
    # Without its site packages Python starts much faster, and a search starts it hundreds of times.
    return [sys.executable, "-S", str(HERE / console / name)]


def bugs_of(console: str) -> list[str]:
    listing = [*script(console, "console.py"), "--list-bugs"]
    return subprocess.check_output(listing, env=ENVIRONMENT, text=True).split()


def vpodctl(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [str(Path(os.environ["VPOD_BIN"], "vpodctl")), *arguments]
    return subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)


def console_arguments(console: str, bug: str | None) -> list[str]:
    start = script(console, "console.py") + (["--bug", bug] if bug else [])
    if console.endswith("staying"):
        return ["--console", shlex.join(start), "--", *script(console, "press.py")]
    return ["--", *start]


def explore(folder: Path, console: str, bug: str | None, *flags: str) -> list[dict[str, Any]]:
    """Returns the findings that fail the exploration."""
    (folder / "keys.toml").write_text(KEYS)
    # The tolerant command's retries add up to 11 s.
    within = "25s" if console == "tolerant_command" or bug is None else "10s"
    arguments = ["explore", "--scenario", "keys.toml", "--out", "out", "--json", "--pods", "3"]
    arguments += ["--speed", "50", "--within", within, "--fail-fast", *flags]
    ran = vpodctl(folder, *arguments, *console_arguments(console, bug))
    if ran.returncode not in (0, 3):
        raise RuntimeError(ran.stderr)
    return [it for it in json.loads(ran.stdout)["findings"] if it["status"] == "repeated"]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("console", choices=CONSOLES)
    parser.add_argument("--rounds", type=int)
    options = parser.parse_args()
    bugs: list[str | None] = [None] * (options.rounds or 0) or [*bugs_of(options.console)]
    with_findings = 0
    for bug in bugs:
        began = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            ids = [it["id"] for it in explore(Path(folder), options.console, bug)]
        with_findings += bool(ids)
        print(
            f"{bug or 'no bug':26} {time.monotonic() - began:4.0f} s  {' '.join(ids)}", flush=True
        )
    print(f"{with_findings} of {len(bugs)} explorations had a finding")


if __name__ == "__main__":
    main()
