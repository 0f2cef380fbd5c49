"""Missions, the checks of a console's health, and how a report tells of a breach."""

import pytest
from vpod import VpodError
from vpod.v1.mission_service_pb2 import MISSION_OUTCOME_COMPLETED

# The egg names a pilot that is no pod, which breaks two rules. Their stories are too long
# for one error of Verify.
CARELESS_CONSOLE = """
    from pathlib import Path

    def load_with_a_dead_pilot(vpod):
        pilots = [*vpod.addresses, "192.0.2.1"]
        Path("egg").write_text("".join(f"pilot={it}\\n" for it in pilots))
        vpod.vpodctl("console", "mission", "--all", "--egg=egg", "--drive-clock")
"""


def run_mission(vpod, pods):
    vpod.vpodctl("console", "mission", f"--pod={pods}", "--drive-clock")


@pytest.mark.parametrize("again", [1, 2])
def test_missions_count_from_the_tests_start(vpod, again):
    assert vpod.pods().missions() == []
    run_mission(vpod, "1-2")
    between = vpod.pods().cursor()
    run_mission(vpod, "2-3")

    first, second = vpod.pods().missions()
    assert second.number == first.number + 1
    assert [it.pod for it in first.pods] == [1, 2]
    assert first.outcome == MISSION_OUTCOME_COMPLETED
    assert vpod.pod(1).missions() == [first]
    assert vpod.pods().missions(after=between) == [second]
    assert vpod.pods().missions(broken=True) == []


def test_flew_counts_exactly_and_zero_is_a_check(vpod):
    run_mission(vpod, "1")
    vpod.pod(1).verify(flew=1)
    vpod.pod(2).verify(flew=0)
    for number, flew in (1, 0), (1, 2), (2, 1):
        with pytest.raises(VpodError) as raised:
            vpod.pod(number).verify(flew=flew)
        assert raised.value.reason == "EXPECTATION_FAILED"


@pytest.mark.parametrize(
    ("name", "loose", "tight"),
    [("polled_within", 600, 1e-6), ("max_connections", 64, 0), ("max_rate", 100_000, 1)],
)
def test_a_limit_on_the_console_reaches_the_server(vpod, name, loose, tight):
    run_mission(vpod, "1")
    vpod.pod(1).verify(**{name: loose})
    with pytest.raises(VpodError) as raised:
        vpod.pod(1).verify(**{name: tight})
    assert raised.value.reason == "EXPECTATION_FAILED"


@pytest.mark.parametrize("failure", ["vpod.pods().verify(rules=['all'])", "assert False"])
def test_a_report_tells_a_breach_once_whatever_failed(pytester, failure):
    pytester.makepyfile(f"""{CARELESS_CONSOLE}
    def test_it(vpod):
        load_with_a_dead_pilot(vpod)
        [mission] = vpod.pods().missions(broken=True)
        assert mission.breaches[0].rule == "live-pilots"
        {failure}
    """)
    # With -rN, pytest does not repeat the failure in a summary.
    result = pytester.runpytest_subprocess("-rN")
    result.assert_outcomes(failed=1)
    for rule in "live-pilots", "launch-barrier":
        assert result.stdout.str().count(f"{rule} is broken") == 1
    assert result.stdout.str().count("in mission 1;") == 2
