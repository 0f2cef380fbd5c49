"""The fixture, in a project of its own with no conftest."""

import os
import re
import socket
import subprocess

import pytest
from conftest import PYTEST, eventually, only_on_unix
from vpod._programs import program, vpodctl

DIRTY = """
import pytest
from vpod.v1.fleet_service_pb2 import AddPodsRequest
from vpod.v1.lease_service_pb2 import AcquireLeaseRequest

LEFT = [None, AddPodsRequest(), AcquireLeaseRequest(holder="x", count=1), None]

@pytest.mark.parametrize("left", LEFT * 2)
def test_fresh(vpod, left):
    assert len(vpod.addresses) == len(vpod.vpodctl("status").splitlines()) - 1 == 8
    status = vpod.pod(1).status()
    assert not (status.faults or status.provisioning.provisioned or status.lease_holder)
    vpod.pod(1).provision()
    vpod.pod(1).add_fault("refuse")
    if left is not None:
        vpod.call(left)
"""
FAILING = """
def test_it(vpod):
    vpod.pod(3).stop_game()
    vpod.pod(3).verify(message="run")
"""


@pytest.mark.parametrize("workers", ["0", "2"])
def test_each_test_has_eight_fresh_pods(pytester, workers):
    pytester.makepyfile(DIRTY)
    pytester.runpytest_subprocess("-n", workers).assert_outcomes(passed=8)
    assert not (pytester.path / "vpod-traces").exists()


def test_a_marker_wins_over_a_flag_and_that_over_the_ini_file(pytester):
    pytester.makeini("[pytest]\nvpod_pods = 2\nvpod_speed = 5\nvpod_config = bt.toml")
    pytester.makefile(".toml", bt="game = 'bt'")
    pytester.makepyfile("""
        import pytest
        pytestmark = pytest.mark.vpod(seed=0, pods=5)

        @pytest.mark.vpod(pods=3)
        def test_it(vpod):
            status = vpod.pod(1).status()
            assert (len(vpod.addresses), vpod.seed, status.clock.speed) == (3, 0, 20)
            assert "BattleTech" in vpod.vpodctl("status")

        @pytest.mark.vpod(pdos=3)
        def test_misspelt(vpod): pass
    """)
    result = pytester.runpytest_subprocess("--strict-markers", "--vpod-speed=20", "--vpod-seed=9")
    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["*takes these keywords: pods, speed*"])


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_failure_has_the_users_line_the_seed_the_events_and_a_trace(pytester, workers):
    pytester.makepyfile(test_mine=FAILING)
    result = pytester.runpytest_subprocess("--vpod-seed=4000000000", "-n", workers)
    [trace] = (pytester.path / "vpod-traces").iterdir()
    result.stdout.fnmatch_lines([
        ">*verify(message=*", "E*vpod.VpodError: *pod 3*", "test_mine.py:3: VpodError",
        "*--vpod-seed=4000000000*", "  pod 3 at *game*", f"*vpodctl* trace show {trace}",
    ])  # fmt: skip
    assert not re.search(r"vpod/\w+\.py|grpc", result.stdout.str().partition("FAILURES")[2])
    assert "game" in vpodctl(["log", trace], os.environ)


def test_a_failure_shows_the_faulty_pod_that_busier_ones_hide(pytester):
    pytester.makepyfile("""
        def test_it(vpod):
            vpod.pod(2).add_fault("refuse")
            vpod.vpodctl("console", "mission", "--pod", "3-8", "--drive-clock")
            vpod.vpodctl("console", "query", "--pod", 2)
    """)
    pytester.runpytest_subprocess().stdout.fnmatch_lines(
        ["E*VpodError: pod 2*", "The last of pod 2, which had a fault:", "  pod 2 at *refuse*"]
    )


def test_under_lease_run_with_wipe_it_wipes_and_uses_the_leased_pods(pytester, serve):
    ctl = program("vpodctl"), "--server", serve("--pods=4")
    pytester.makepyfile("""
        import os, pytest

        @pytest.mark.parametrize("again", [1, 2])
        def test_it(vpod, again):
            assert vpod.addresses == os.environ["VPOD_LEASED_ADDRESSES"].split(",")
            status = vpod.pod(1).status()
            assert (status.number, status.provisioning.provisioned) == (3, False)
            vpod.pod(1).provision()

        @pytest.mark.vpod(pods=3)
        def test_too_many(vpod): pass

        def test_beyond(vpod): vpod.pod(3)

        @pytest.mark.vpod(pods=1)
        def test_beyond_the_marker(vpod): vpod.pod(2)
    """)
    result = pytester.run(*ctl, "lease", "run", "--pod=3,4", "--wipe", "--", *PYTEST)
    result.assert_outcomes(passed=2, errors=1, failed=2)
    result.stdout.fnmatch_lines(["E*no pod 2; this client's pods are 1, since the test asks for 1"])
    result.stdout.fnmatch_lines(["*needs 3 pods, and got 2*", "*the lease has*", "*lab: 3, 4."])
    shared = pytester.run(*ctl, "lease", "run", "--", *PYTEST, "-n2")
    shared.stdout.fnmatch_lines(["*would share the leased pods*"])


def test_under_run_it_keeps_the_scenarios_faults(pytester):
    pytester.makefile(".toml", scenario="setup = ['fault add --pod 2 refuse']")
    pytester.makepyfile("""
        import pytest

        @pytest.mark.vpod(speed=30)
        def test_first(vpod):
            assert vpod.pod(2).status().faults
            vpod.vpodctl("console", "mission", "--pod=1")

        def test_second(vpod):
            assert vpod.pod(2).status().faults and vpod.pod(1).status().clock.speed == 1
            assert not vpod.pod(1).log(kinds=["frame"])
            vpod.pod(1).verify(message="run", times=0)
    """)
    result = pytester.run(program("vpodctl"), "run", "--scenario=scenario.toml", "--", *PYTEST)
    result.assert_outcomes(passed=2)


def test_a_check_in_the_last_tear_down_is_reported_too(pytester):
    pytester.makepyfile("""
        import pytest

        @pytest.fixture(autouse=True)
        def rules(vpod):
            yield
            vpod.pods().verify(message="run")

        def test_it(vpod):
            vpod.lease()
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=1, errors=1)
    assert len(list((pytester.path / "vpod-traces").iterdir())) == 1


def test_a_lease_across_servers_is_one_set_of_pods(pytester, serve, tmp_path):
    (tmp_path / "token").write_text("s" * 40)
    first, second = serve("--pods=2"), serve("--pods=2", "--token-file=token")
    lab = f"[servers]\nbay1.address = '{first}'\nbay2.address = '{second}'\n"
    lab += "bay2.token-file = 'token'"
    (tmp_path / "lab.toml").write_text(lab)
    pytester.makepyfile("""
        import pytest
        from vpod import VpodError

        def test_passes(vpod):
            start = vpod.pods().cursor()
            vpod.pods(2, 3).add_fault("refuse").remove()
            vpod.pod(1).add_fault("delay-egg-ack", delay=0.001)
            vpod.vpodctl("console", "mission", "--drive-clock")
            vpod.pods().wait(state="running-mission", after=start)
            vpod.pods().verify(rules=["all"], egg_pilots=vpod.addresses, after=start)
            vpod.pods().verify(faults_fired=True, flew=1, after=start)
            [mission] = vpod.pods().missions()
            assert {it.server for it in mission.pods} == {"bay1", "bay2"}
            assert vpod.pods().missions(broken=True) == []
            with pytest.raises(VpodError) as raised:
                vpod.pod(3).verify(checked_within=1e-6)
            assert raised.value.reason == "EXPECTATION_FAILED"

        def test_a_refusal_has_its_code_and_reason(vpod):
            with pytest.raises(VpodError, match="rnu.*or give a message") as raised:
                vpod.pods().verify(rules=["all"], order="rnu")
            assert (raised.value.code, raised.value.reason) == ("invalid_argument", "INVALID_FIELD")
            with pytest.raises(VpodError, match="expectation"):
                vpod.pods().verify()

        def test_a_trace_has_all_servers(vpod):
            vpod.pods().power_off()
            vpod.pods().save_trace("new/lab.zip", failure="why \\0 \\ud83d")
            log = vpod.vpodctl("log", "new/lab.zip")
            assert "bay1/1" in log and "bay2/2" in log

        def test_fails(vpod):
            vpod.pod(3).power_off()
            assert False
    """)
    lease = program("vpodctl"), "--lab", tmp_path / "lab.toml", "lease", "run", "--count=4"
    result = pytester.run(*lease, "--", *PYTEST)
    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(["  pod bay2/1 at *power off"])
    [trace] = (pytester.path / "vpod-traces").iterdir()
    assert "bay2/1" in vpodctl(["log", trace, "--kind=power"], os.environ)


def test_toml_numbers_and_the_home_folder_work_as_options(pytester):
    options = "vpod_pods = 2\nvpod_speed = 2.5\nvpod_seed = '0'\nvpod_traces = '~/x'"
    pytester.makepyprojecttoml(f"[tool.pytest]\n{options}")
    pytester.makepyfile("""
        def test_it(vpod):
            assert (len(vpod.addresses), vpod.pod(1).status().clock.speed, vpod.seed) == (2, 2.5, 0)

        def test_fails(vpod): assert False
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=1, failed=1)
    # pytester makes its own folder the home folder.
    assert len(list(pytester.path.glob("x/*.zip"))) == 1


@pytest.mark.parametrize("line", ["vpod_speed = 2,5", "vpod_pods = 0", "vpod_seed = -1"])
def test_a_bad_option_is_named(pytester, line):
    pytester.makeini(f"[pytest]\n{line}")
    pytester.makepyfile("def test_it(vpod): pass")
    name, value = line.split(" = ")
    pytester.runpytest_subprocess().stderr.fnmatch_lines([f"ERROR: {name} takes *, not '{value}'"])


def test_frozen_time_neither_ends_a_call_nor_keeps_a_watch_going(pytester):
    pytester.makepyfile("""
        import pytest
        from freezegun import freeze_time

        @pytest.fixture(autouse=True)
        def frozen():
            with freeze_time("2020-01-01"):
                yield

        def test_it(vpod, tmp_path):
            vpod.pod(1).power_off()
            vpod.pods().save_trace(tmp_path / "trace.zip")
            with pytest.raises(Exception, match="the watch's time is over"):
                next(vpod.pod(1).watch(kinds=["power"], within=0.05))
    """)
    pytester.runpytest_subprocess(timeout=120).assert_outcomes(passed=1)


def test_a_test_may_close_its_channel(pytester):
    pytester.makepyfile("""
        import pytest
        from vpod.v1.server_service_pb2 import GetServerRequest
        from vpod.v1.server_service_pb2_grpc import ServerServiceStub

        @pytest.mark.parametrize("passes", [True, False, True])
        def test_it(vpod, passes):
            with vpod.channel as channel:
                assert ServerServiceStub(channel).GetServer(GetServerRequest()).pod_count == 8
            assert passes
    """)
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["To see the run: *"])


def test_a_run_that_does_not_use_the_fixture_does_not_import_grpc(pytester):
    pytester.makepyfile("""
        import sys

        def test_it():
            assert "vpod.plugin" in sys.modules and "grpc" not in sys.modules
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


@only_on_unix("it signals a process group")
def test_the_terminals_interrupt_does_not_reach_the_server(pytester):
    pytester.makepyfile("""
        import os, signal

        def test_it(vpod):
            # A debugger's prompt survives it too.
            signal.signal(signal.SIGINT, lambda *_: None)
            os.killpg(0, signal.SIGINT)
            vpod.vpodctl("console", "mission", "--drive-clock", "--all")
    """)
    ran = subprocess.run(PYTEST, start_new_session=True, capture_output=True, text=True)
    assert "1 passed" in ran.stdout, ran.stdout


def test_a_killed_run_leaves_no_server(pytester):
    pytester.makepyfile("""
        import os, pathlib

        def test_it(vpod):
            pathlib.Path("server").write_text(vpod.server)
            os.kill(os.getpid(), 9)
    """)
    assert pytester.runpytest_subprocess().ret in (-9, 9)
    host, port = (pytester.path / "server").read_text().split(":")

    def is_gone():
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) != 0

    eventually(is_gone)
