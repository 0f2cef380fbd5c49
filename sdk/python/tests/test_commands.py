"""Commands and consoles that a test starts."""

import socket
import sys
import zipfile

import pytest
from conftest import eventually
from vpod import VpodError
from vpod._programs import program

# It prints its port, and then its child holds that port until it is ended.
PARENT = """
import subprocess, sys, time
child = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); "
child += "print(s.getsockname()[1], flush=True); time.sleep(600)"
process = subprocess.Popen([sys.executable, "-c", child], stdout=subprocess.PIPE, text=True)
print(process.stdout.readline(), end="", flush=True)
time.sleep(float(sys.argv[1]))
"""


def python(code, *arguments):
    return [sys.executable, "-c", code, *arguments]


def is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(port))) != 0


def test_a_command_gets_its_pods_its_folder_and_its_variables(vpod, tmp_path):
    code = "import os; print(os.environ['VPOD_LEASED_ADDRESSES'], os.environ['X'], os.listdir())"
    (tmp_path / "site.txt").touch()
    result = vpod.run_command(python(code), cwd=tmp_path, env={"X": "y"})
    assert result.output.split() == [",".join(vpod.addresses), "y", "['site.txt']"]
    with vpod.lease(2) as leased:
        leased.run_command([program("vpodctl"), "console", "mission", "--drive-clock"])
        assert len(vpod.pods().missions()[0].pods) == 2


def test_a_command_that_fails_or_hangs_or_is_missing_raises(vpod):
    fails = python("print('no licence'); raise SystemExit(3)")
    with pytest.raises(VpodError, match=r"(?s)exited with 3.*no licence"):
        vpod.run_command(fails)
    assert vpod.run_command(fails, check=False).exit_code == 3
    with pytest.raises(VpodError, match=r"did not end within 0.05 s") as late:
        vpod.run_command(python("import time; time.sleep(600)"), within=0.05, check=False)
    assert late.value.code == "deadline_exceeded"
    with pytest.raises(VpodError, match="cannot run no-such-console"):
        vpod.start_console(["no-such-console"])
    with pytest.raises(TypeError, match="list of words"):
        vpod.run_command("my-console --fast")


def test_all_that_a_command_or_a_console_has_started_ends_with_it(vpod):
    port = vpod.run_command(python(PARENT, 0)).output
    eventually(lambda: is_closed(port))
    console = vpod.start_console(python(PARENT, 600))
    eventually(console.output)
    told = vpod.run_command(python("import os; print(os.environ['VPOD_CONSOLE_PID'])")).output
    assert int(told) == console.process_id and not is_closed(console.output())
    console.stop()
    eventually(lambda: is_closed(console.output()))


def test_a_console_ends_with_its_test_or_a_killed_run_and_is_in_the_report(pytester):
    pytester.makepyfile(f"""
        import os, pathlib, sys, pytest

        @pytest.mark.parametrize("end", ["fails", "is_killed"])
        def test_it(vpod, end):
            console = vpod.start_console([sys.executable, "-c", {PARENT!r}, 600])
            while not console.output(): pass
            pathlib.Path(end).write_text(console.output())
            key = vpod.pod(1).provision().hex()
            vpod.run_command([sys.executable, "-c", f"print('pressed with {{key}}')"])
            if end == "is_killed":
                os.kill(os.getpid(), 9)
            assert False
    """)
    result = pytester.runpytest_subprocess("-k", "fails")
    port = (pytester.path / "fails").read_text().strip()
    result.stdout.fnmatch_lines(["  | pressed with <hidden>", "*is still running*", f"  | {port}"])
    [trace] = (pytester.path / "vpod-traces").iterdir()
    output = zipfile.ZipFile(trace).read("output.txt").decode()
    assert port in output and "pressed with <hidden>" in output
    eventually(lambda: is_closed(port))
    pytester.runpytest_subprocess("-k", "is_killed")
    eventually(lambda: is_closed((pytester.path / "is_killed").read_text()))


def test_a_console_that_ends_unnoticed_fails_its_test(pytester):
    pytester.makepyfile("""
        import sys

        QUITS = [sys.executable, "-c", "print('no site file'); raise SystemExit(4)"]

        def test_unnoticed(vpod):
            console = vpod.start_console(QUITS)
            while console._process.look()["exitCode"] is None: pass

        def test_awaited(vpod):
            assert vpod.start_console(QUITS).wait().exit_code == 4
    """)
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=2, errors=1)
    result.stdout.fnmatch_lines(["*ended before its test did*", "*exited with 4*", "*no site file"])


def test_the_programs_are_not_taken_from_the_present_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in "vpodctl", "vpodctl.exe", "vpodctl.bat":
        (tmp_path / name).touch(mode=0o755)
    assert not program("vpodctl").startswith(str(tmp_path))
