"""`vpodctl explore` names a planted bug of each kind, and its repeat line tells it from the fix.

Each search is narrowed to the cases that matter. `trial.py` makes the whole search for every bug.
"""

import pytest
from trial import CONSOLES, console_arguments, explore, vpodctl

# The console, its bug, the text of `--only`, and the symptom.
FINDINGS = [
    ("strict_command", "short-read", "slice", "fails-on-sliced-writes"),
    (
        "strict_command",
        "deadline-renewed",
        "hang --in loading-mission --pod 2",
        "hangs-after-the-egg",
    ),
    ("strict_command", "launcher-eof-loop", "close-after --bytes 22 --link launcher", "hangs-in-"),
    ("strict_command", "engaged-after-ack", "drop-egg-ack", "leaves-the-faulty-pod-in-a-mission"),
    ("strict_command", "egg-resent", "drop-egg-ack", "repeats-the-egg"),
    # Both symptoms are true of this bug, and a busy machine may show only the second.
    (
        "strict_command",
        "install-done-at-95",
        "stall-install --at 95",
        ("hides-a-failed-install", "uses-a-failed-install"),
    ),
    ("strict_command", "volume-error-swallowed", "--method SetVolume", "hides-a-failed-volume"),
    ("tolerant_command", "exit-any-mission", "--skip 1 --pod 1 + ", "hides-a-failed-mission"),
    ("tolerant_command", "results-in-finish-order", "fail-install", "leaves-out-a-healthy-pod"),
    (
        "tolerant_command",
        "launch-retried-blindly",
        "--on LaunchApp --times",
        "launches-an-app-twice",
    ),
    ("tolerant_command", "sequence-not-reset", "crash --in loading-mission", "sends-a-broken-egg"),
    (
        "strict_staying",
        "cipher-reused",
        "reset-connection --link launcher --times 1 --pod 2",
        "sends-a-wrong-key",
    ),
    ("strict_staying", "stale-ready", "power-off --pod 2 ", "loads-a-dead-pod"),
    ("strict_staying", "failed-install-launched", "fail-install --at 70", "uses-a-failed-install"),
    ("strict_staying", "install-no-deadline", "stall-install --at 95", "fails-the-next-"),
    ("strict_staying", "transfer-leak", "fail-install --at 70 --pod 2", "piles-up-connections"),
    (
        "tolerant_staying",
        "blocking-handshake",
        "stall --link launcher --pod 2",
        "stops-polling-other",
    ),
    ("tolerant_staying", "benched-for-good", "hang --in loading-mission --pod 2", "leaves-out-a-"),
]


@pytest.mark.parametrize(("console", "bug", "only", "symptom"), FINDINGS)
def test_a_bug_is_named_and_its_scenario_passes_once_it_is_fixed(
    tmp_path, console, bug, only, symptom
):
    findings = explore(
        tmp_path, console, bug, "--depth", "1", "--except", ", for", f"--only={only}"
    )
    named = [it for it in findings if it["id"].startswith(symptom)]
    assert named, findings

    def repeat(bug):
        scenario = named[0]["scenario"]
        return vpodctl(tmp_path, "run", "--scenario", scenario, *console_arguments(console, bug))

    with_the_bug = repeat(bug)
    assert with_the_bug.returncode != 0, with_the_bug.stderr
    fixed = repeat(None)
    assert fixed.returncode == 0, fixed.stderr


@pytest.mark.parametrize("console", CONSOLES)
def test_a_correct_console_has_no_finding(tmp_path, console):
    assert (
        explore(tmp_path, console, None, "--only", "hang --in loading", "--only=--times 1 --pod 3")
        == []
    )
