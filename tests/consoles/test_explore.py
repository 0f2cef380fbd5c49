"""`vpodctl explore` against the console with planted bugs. ROUNDS repeats the sound console."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from console import BUGS

CONSOLE = Path(__file__).with_name("console.py")
VPODCTL = Path(os.environ["VPOD_BIN"], "vpodctl")
KEYS = f"setup = ['provision --all --key {'ab' * 32}']\n"

FOUND_UNAIDED = {
    "no-check-at-click": "checked-within",
    "endless-barrier": "hangs-after-the-egg",
    "dead-pilot": "live-pilots",
    "short-read": "fails-on-sliced-writes",
    "sigpipe": "dies-after-",
    "early-run": "launch-barrier",
    "mixed-games": "one-game",
    "no-abort": "none-stranded",
    "endless-install": "hangs-in-an-install",
    "failed-is-complete": "hides-a-failed-install",
    "eof-spin": "hangs-",
    "untimed-handshake": "hangs-on-a-silent-pod",
}

# These break no rule, so the scenario says what must hold, and where.
IDLE = "may-fail = true\nexpect = ['wait --all --state waiting-for-egg --within 3s']"
FOUND_WITH_A_SCENARIO = {
    "abort-acked-only": (IDLE, "drop-egg-ack"),
    "abort-no-reconnect": (IDLE, "reset-connection"),
    "stop-unconfirmed": ("expect-if-success = ['verify --all --state ending-mission']", "stop"),
    "launch-retry": ("expect-if-success = ['verify --all --method LaunchApp --times 1']", "Launch"),
}


def explore(folder, flow, *flags, bug=None, scenario=""):
    (folder / "s.toml").write_text("pods = 3\n" + (KEYS if flow == "site" else "") + scenario)
    command = [VPODCTL, "explore", "--scenario", "s.toml", "--out", "out", "--json", *flags]
    command += ["--speed", "20", "--within", "12s", "--jobs", "24"]
    command += ["--checked-within", "290ms", "--", sys.executable, CONSOLE, flow, "--timeout", "2"]
    command += ["--bug", bug] if bug else []
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert ran.stdout, ran.stderr
    return ran.returncode, json.loads(ran.stdout)["findings"]


def flow_of(bug):
    return next(flow for flow in BUGS if bug in BUGS[flow])


def test_every_planted_bug_is_tried():
    assert {*FOUND_UNAIDED, *FOUND_WITH_A_SCENARIO} == {bug for it in BUGS.values() for bug in it}


@pytest.mark.parametrize("bug", FOUND_UNAIDED)
def test_a_bug_is_found_and_named(tmp_path, bug):
    code, findings = explore(tmp_path, flow_of(bug), "--fail-fast", bug=bug)
    repeated = [it["id"] for it in findings if it["status"] == "repeated"]
    assert code == 3
    assert any(it.startswith(FOUND_UNAIDED[bug]) for it in repeated), findings


@pytest.mark.parametrize("bug", FOUND_WITH_A_SCENARIO)
def test_a_scenario_adds_what_must_hold(tmp_path, bug):
    scenario, only = FOUND_WITH_A_SCENARIO[bug]
    code, findings = explore(tmp_path, flow_of(bug), "--only", only, bug=bug, scenario=scenario)
    assert (code, [it["id"] for it in findings]) == (3, ["unmet-expectation"])
    assert explore(tmp_path, flow_of(bug), "--only", only, scenario=scenario) == (0, [])


@pytest.mark.parametrize("flow", BUGS)
@pytest.mark.parametrize("_round", range(int(os.environ.get("ROUNDS", "1"))))
def test_the_sound_console_has_no_finding(tmp_path, flow, _round):
    assert explore(tmp_path, flow) == (0, [])
