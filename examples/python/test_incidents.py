"""Three incidents from the field. `vpodctl console` stands where your own console would."""

from datetime import timedelta

import pytest
from vpod.v1 import check_service_pb2 as check
from vpod.v1 import common_pb2 as common
from vpod.v1.clock_service_pb2 import AdvanceClockRequest
from vpod.v1.fault_pb2 import CrashFault, Fault
from vpod.v1.fault_service_pb2 import AddFaultRequest
from vpod.v1.fleet_service_pb2 import UpdateSettingsRequest
from vpod.v1.power_service_pb2 import PowerOffRequest
from vpod.v1.settings_pb2 import Settings

from bench import ALL, pods


def verify_entered(bench, selector, state, times):
    event = check.EventPattern(state=state)
    count = check.CountExpectation(event=event, at_least=times, at_most=times)
    expectations = [check.Expectation(count=count), check.Expectation(nothing_unexpected=True)]
    bench.check.Verify(check.VerifyRequest(pods=selector, expectations=expectations))


def test_a_pod_that_dies_just_before_load_closes_the_gate(bench):
    assert bench.vpodctl("console", "query", "--all").returncode == 0
    bench.power.PowerOff(PowerOffRequest(pods=pods(2)))

    load = bench.vpodctl("console", "load", "--all")

    assert load.returncode == 3
    assert "pod 2" in load.stderr
    verify_entered(bench, ALL, common.MISSION_STATE_LOADING_MISSION, times=0)


def test_a_pod_that_dies_as_it_loads_strands_no_other(bench):
    crash = Fault(crash=CrashFault(state=common.MISSION_STATE_LOADING_MISSION))
    bench.faults.AddFault(AddFaultRequest(pods=pods(2), fault=crash))

    mission = bench.vpodctl("console", "mission", "--all", "--drive-clock")

    assert mission.returncode == 3
    assert "pod 2" in mission.stderr
    assert {bench.pod(n).state for n in (1, 3, 4)} == {common.MISSION_STATE_WAITING_FOR_EGG}


def test_a_dead_address_in_the_egg_hangs_the_other_pods(bench, tmp_path):
    settings = Settings(wait_for_peers=True)
    bench.fleet.UpdateSettings(UpdateSettingsRequest(pods=ALL, settings=settings))
    bench.power.PowerOff(PowerOffRequest(pods=pods(3)))
    egg = tmp_path / "mission.egg"
    egg.write_text("[pilots]\n" + "".join(f"pilot={bench.pod(n).address}\n" for n in (1, 2, 3)))

    with bench.start_vpodctl("console", "load", "--pod", "1,2", "--egg", egg):
        loading = check.Condition(state=common.MISSION_STATE_LOADING_MISSION)
        bench.check.Wait(check.WaitRequest(pods=pods(1, 2), condition=loading))
        bench.clock.AdvanceClock(
            AdvanceClockRequest(pods=pods(1, 2), duration=timedelta(minutes=5))
        )

        for pod in bench.pod(1), bench.pod(2):
            assert pod.state == common.MISSION_STATE_LOADING_MISSION
            assert pod.missing_peers == [bench.pod(3).address]


@pytest.mark.parametrize("truncated", [False, True])
def test_a_truncated_roster_counts_as_none(bench, tmp_path, truncated):
    roster = tmp_path / "session.json"
    flaw = ["--flaw", "truncated"] if truncated else []
    assert bench.vpodctl("roster", "write", roster, "--claim", "1,2", *flaw).returncode == 0

    mission = bench.vpodctl("console", "mission", "--all", "--drive-clock", "--roster", roster)

    assert mission.returncode == 0, mission.stderr
    assert ("truncated" in mission.stderr) == truncated
    verify_entered(bench, pods(1, 2), common.MISSION_STATE_RUNNING_MISSION, times=1)
    verify_entered(bench, pods(3, 4), common.MISSION_STATE_RUNNING_MISSION, times=int(truncated))
