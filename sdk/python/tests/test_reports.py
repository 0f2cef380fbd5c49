"""The report and the trace of a failed test."""

import sys
import zipfile

import pytest
import vpod
from conftest import PYTEST
from vpod._programs import program
from vpod.v1.lease_service_pb2 import AcquireLeaseRequest

KEY = bytes(range(100, 132))


def traces(pytester):
    return sorted((pytester.path / "vpod-traces").iterdir())


def text_of(trace):
    with zipfile.ZipFile(trace) as entries:
        return "".join(entries.read(it).decode("latin-1") for it in entries.namelist())


def test_each_failure_has_a_trace_of_its_own_with_a_usable_name(pytester):
    pytester.makepyfile("""
        import pytest

        @pytest.mark.flaky(reruns=2)
        def test_again(vpod): assert False

        def test_parts(vpod, subtests):
            for part in 1, 2:
                with subtests.test(part=part):
                    assert False

        @pytest.mark.parametrize("it", ["::"])
        def test_x(vpod, it): assert False
    """)
    pytester.runpytest_subprocess()
    names = [it.name.rpartition("-")[0] for it in traces(pytester)]
    assert names == ["test_again"] * 3 + ["test_parts"] * 2 + ["test_x"]


def test_no_key_is_in_the_report_the_trace_or_junit_xml(pytester):
    pytester.makepyfile("""
        import pytest

        def test_it(vpod):
            key = vpod.pod(1).provision(bytes(range(100, 132)))
            print("printed", key.hex())
            pytest.fail(f"wrong key {key.hex()} or {key}")
    """)
    result = pytester.runpytest_subprocess("--junitxml=junit.xml", "-ojunit_logging=all", "-l")
    result.assert_outcomes(failed=1)
    [trace] = traces(pytester)
    for text in result.stdout.str(), text_of(trace), (pytester.path / "junit.xml").read_text():
        assert "wrong key" in text and "printed" in text
        assert KEY.hex() not in text and repr(KEY)[2:20] not in text
    result.stdout.fnmatch_lines(["*.py:6: Failed", "To see the run: *"])


def test_a_passing_test_starts_no_vpodctl(pytester):
    pytester.makepyfile("""
        import pytest
        from vpod import _programs

        _programs.vpodctl = None

        @pytest.mark.parametrize("again", [1, 2])
        def test_it(vpod, again):
            print("something")
            vpod.pods().verify(message="run", times=0)
    """)
    result = pytester.runpytest_subprocess("-rA")
    result.assert_outcomes(passed=2)
    result.stdout.no_fnmatch_line("*cannot be made*")


def test_a_report_needs_none_of_what_a_test_may_replace(pytester):
    pytester.makepyfile("""
        def test_it(vpod, monkeypatch):
            monkeypatch.setattr("subprocess.run", None)
            for name in "VPOD_SERVER", "VPOD_LEASE", "VPOD_LAB", "VPOD_CA", "VPOD_DIALECT":
                monkeypatch.setenv(name, "of the console")
            vpod.pod(1).power_off()
            assert False
    """)
    result = pytester.runpytest_subprocess()
    result.stdout.fnmatch_lines(["  pod 1 at *power off", "To see the run: *"])


def test_the_trace_has_what_the_test_and_a_failed_vpodctl_printed(pytester):
    pytester.makepyfile("""
        import contextlib

        def test_it(vpod):
            print("the console says", 6 * 7)
            with contextlib.suppress(Exception):
                vpod.vpodctl("status", "--pod=99")
            assert False
    """)
    pytester.runpytest_subprocess()
    [trace] = traces(pytester)
    output = zipfile.ZipFile(trace).read("output.txt").decode()
    assert "the console says 42" in output and "vpodctl exited with" in output and "99" in output


def test_long_output_keeps_its_end_and_loses_its_keys(pytester):
    pytester.makepyfile("""
        def test_it(vpod):
            key = vpod.pod(1).provision(bytes(range(100, 132)))
            print(f"\\u00e9 {key.hex()}\\n" * 70_000, "the end")
            assert False
    """)
    pytester.runpytest_subprocess("--show-capture=no")
    [trace] = traces(pytester)
    output = zipfile.ZipFile(trace).read("output.txt").decode()
    assert output.endswith("the end") and KEY.hex()[:8] not in output


def test_the_report_has_what_the_adapter_printed(pytester, pytestconfig):
    adapter = pytestconfig.rootpath / "examples/adapter/munga.py"
    wrapper = pytester.makepyfile(
        adapter=f"""
        import runpy, sys
        print("the wire DLL is missing", file=sys.stderr, flush=True)
        runpy.run_path({str(adapter)!r}, run_name="__main__")
    """
    )
    pytester.makefile(".toml", vpod=f"""adapter = '"{sys.executable}" "{wrapper}"'""")
    pytester.makepyfile(test_mine="def test_it(vpod): assert False")
    result = pytester.runpytest_subprocess("--vpod-config=vpod.toml")
    result.stdout.fnmatch_lines(["The server's log:", "*the wire DLL is missing*"])


def test_the_report_has_what_a_server_printed_before_it_died(pytester):
    pytester.makepyfile("""
        def test_dies(vpod):
            vpod._scope.own_server._process.terminate()
            vpod._scope.own_server._process.wait()
            vpod.pod(1).reboot()

        def test_next(vpod):
            vpod.pod(1).reboot()
    """)
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["The server has exited with ?. It printed:", "*ready*"])


def test_a_lost_lease_still_gives_events_and_a_trace(pytester, serve, monkeypatch):
    pytester.makepyfile("""
        import os
        from vpod.v1.lease_service_pb2 import ReleaseLeaseRequest

        def test_it(vpod):
            vpod.pod(1).power_off()
            vpod.call(ReleaseLeaseRequest(token=os.environ["VPOD_LEASE"]))
            vpod.pod(1).power_on()
    """)
    # `lease run` would stop the tests at once.
    with vpod.connect(serve()) as client:
        lease = client.call(AcquireLeaseRequest(holder="me", count=1)).lease
        monkeypatch.setenv("VPOD_SERVER", client.server)
        monkeypatch.setenv("VPOD_LEASE", lease.token)
    result = pytester.runpytest_subprocess()
    result.stdout.fnmatch_lines(["  pod 1 at *power off", "To see the run: *"])


def test_the_servers_that_answer_give_the_report_and_the_trace(pytester, serve, tmp_path):
    first, second = serve(), serve()
    lab = tmp_path / "lab.toml"
    lab.write_text(f"[servers]\nbay1.address = '{first}'\nbay2.address = '{second}'")
    pytester.makepyfile(f"""
        import os, pytest

        def test_it(vpod):
            key = vpod.pod(2).provision(bytes(range(100, 132)))
            vpod.pod(2).power_off()
            print("printed", key.hex(), os.environ["VPOD_LEASE"])
            os.kill({serve.facts[first]["processId"]}, 9)
            with pytest.raises(Exception):
                vpod.pod(1).wait(power="off")
            pytest.fail(key.hex())
    """)
    # The lease outlasts the test, also with no renewal.
    lease = program("vpodctl"), "--lab", lab, "lease", "run", "--count=2", "--ttl=1h"
    result = pytester.run(*lease, "--", *PYTEST)
    lines = ["*of bay1*no server*", "  pod bay2/1 at *power off", "*not complete*", "To see the*"]
    result.stdout.fnmatch_lines(lines)
    [trace] = traces(pytester)
    assert "printed <hidden>" in text_of(trace)
    assert KEY.hex() not in text_of(trace) + result.stdout.str()
    with vpod.connect(second) as client:
        assert "bay2/1" in client.vpodctl("log", trace, "--kind=power")


def test_a_test_that_mocks_processes_or_moves_the_programs_still_gets_its_report(pytester):
    pytester.makepyfile("""
        from unittest.mock import MagicMock

        def test_it(vpod, monkeypatch):
            monkeypatch.setattr("subprocess.Popen", MagicMock())
            monkeypatch.setenv("VPOD_BIN", "/none")
            raise Exception(vpod.pod(1).provision(bytes(range(100, 132))).hex())
    """)
    assert KEY.hex() not in pytester.runpytest_subprocess().stdout.str()
    assert len(traces(pytester)) == 1


def test_without_vpodctl_a_report_still_shows_no_key(pytester):
    pytester.makepyfile("""
        def test_it(vpod, monkeypatch):
            monkeypatch.setattr("vpod._programs.vpodctl_path", lambda: "/none")
            raise Exception(vpod.pod(1).provision(bytes(range(100, 132))).hex())
    """)
    printed = pytester.runpytest_subprocess().stdout.str()
    assert "every long word is hidden" in printed
    assert KEY.hex() not in printed


def test_a_failure_too_long_for_a_request_is_cut(vpod, tmp_path):
    vpod.pods().save_trace(tmp_path / "trace.zip", failure="word " * 1_000_000)
    assert "word word" in text_of(tmp_path / "trace.zip")


def test_a_failure_that_is_cut_for_a_trace_is_marked(vpod, tmp_path):
    vpod.pod(1).provision(KEY)
    # With its keys hidden, the text is so short that the server cuts no more.
    vpod.pods().save_trace(tmp_path / "trace.zip", failure=KEY.hex() * 2000)
    assert "<hidden>..." in text_of(tmp_path / "trace.zip")


def test_a_servers_output_that_is_cut_is_marked(tmp_path):
    adapter, config = tmp_path / "adapter.py", tmp_path / "vpod.toml"
    adapter.write_text("raise SystemExit('\\n'.join(map(str, range(50))))")
    config.write_text(f"""adapter = '"{sys.executable}" "{adapter}"'""")
    with pytest.raises(vpod.VpodError, match="earlier lines are left out"):
        vpod.start(config=config)
