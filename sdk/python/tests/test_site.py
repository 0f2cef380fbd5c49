"""A site's own addresses and key."""

import ipaddress
import socket
import subprocess

import pytest
import vpod
from conftest import PYTEST
from vpod import VpodError
from vpod._programs import program

KEY = bytes(range(100, 132))


@pytest.fixture
def first():
    """An address in the block of a server that keeps other tests away from it."""
    with vpod.start(pods=1) as block:
        yield str(ipaddress.ip_address(block.addresses[0]) + 10)


def test_each_test_has_the_sites_addresses_and_gets_its_key_back(pytester, first):
    pytester.makeini(f"[pytest]\nvpod_bind = {first}\nvpod_key = {KEY.hex(' ').upper()}")
    pytester.makepyfile(f"""
        import pytest

        @pytest.mark.parametrize("change", ["provision", "reprovision", "reboot"])
        def test_it(vpod, change):
            assert vpod.addresses[0] == {first!r}
            vpod.vpodctl("console", "volume", "--all", "--key", {KEY.hex()!r})
            getattr(vpod.pods(), change)()

        def test_fails(vpod):
            assert not {KEY.hex()!r}
    """)
    result = pytester.runpytest_subprocess("-l")
    result.assert_outcomes(passed=3, failed=1)
    assert KEY.hex() not in result.stdout.str().lower()


def test_tests_take_turns_across_workers_and_processes(pytester, first):
    pytester.makepyfile(f"""
        import pytest

        @pytest.mark.vpod(bind={first!r}, pods=2)
        @pytest.mark.parametrize("again", range(4))
        def test_it(vpod, again):
            vpod.vpodctl("console", "mission", "--all", "--drive-clock")
            vpod.pods().verify(flew=1)
    """)
    with subprocess.Popen(PYTEST, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as other:
        pytester.runpytest_subprocess("-n2").assert_outcomes(passed=4)
        assert b"4 passed" in other.communicate()[0]


def test_a_fixture_that_is_idle_gives_its_addresses_away(pytester, first):
    pytester.makepyfile(f"""
        import pytest, vpod as package

        @pytest.mark.vpod(bind={first!r})
        def test_first(vpod): pass

        def test_second():
            package.start(bind={first!r}).close()
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=2)


def test_an_address_that_another_program_has_is_named(first):
    with socket.create_server((first, 1501)), pytest.raises(VpodError, match=f"{first}:1501"):
        vpod.start(bind=first)


def test_a_configs_address_that_is_ignored_gives_a_warning(pytester, first):
    pytester.makefile(".toml", site=f"bind = '{first}'")
    pytester.makepyfile("def test_it(vpod): pass")
    result = pytester.runpytest_subprocess("--vpod-config=site.toml")
    result.assert_outcomes(passed=1, warnings=1)
    result.stdout.fnmatch_lines([f"*puts pods at {first}, and that is ignored*`bind`*"])


def test_a_mistyped_key_is_not_shown(pytester):
    pytester.makepyfile("def test_it(vpod): pass")
    said = pytester.runpytest_subprocess(f"--vpod-key={KEY.hex()[1:]}").stderr.str()
    assert "64 hex digits" in said and KEY.hex()[8:24] not in said


def test_under_run_the_addresses_must_be_those_of_the_run(pytester, first):
    pytester.makeini(f"[pytest]\nvpod_bind = {first}\nvpod_key = {KEY.hex()}")
    pytester.makepyfile("def test_it(vpod): pass")
    site = f"--bind={first}", f"--key={KEY.hex()}"
    same = pytester.run(program("vpodctl"), "run", *site, "--", *PYTEST)
    same.assert_outcomes(passed=1, warnings=0)
    other = pytester.run(program("vpodctl"), "run", "--", *PYTEST)
    other.stdout.fnmatch_lines([f"*needs its pods from {first} on*"])
