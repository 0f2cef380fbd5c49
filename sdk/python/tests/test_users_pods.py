"""With its defaults, the fixture leaves a user's keys, apps and games as they are."""

import zipfile
from pathlib import Path

import pytest
import vpod
from conftest import PYTEST
from vpod._programs import program
from vpod.v1.lease_service_pb2 import AcquireLeaseRequest, ReleaseLeaseRequest

TESTS = """
import pytest

@pytest.mark.parametrize("again", [1, 2])
def test_it(vpod, again):
    print("\\nserver:", vpod.server)
    vpod.vpodctl("console", "mission", "--all", "--drive-clock")
"""


class UsersServer:
    """Each pod has a key, an app and a game."""

    def __init__(self, client, folder):
        self.client = client
        self.folder = folder
        self.before = self.files()
        assert list(self.before.values()).count(b"the user's game") == 2

    def files(self):
        return {it: it.read_bytes() for it in self.folder.rglob("*") if it.is_file()}

    def assert_unchanged(self):
        assert self.files() == self.before
        assert self.client.vpodctl("apps", "--all").count("mine.exe") == 2
        assert self.client.pod(1).status().provisioning.provisioned


@pytest.fixture
def users(serve, pytester, tmp_path):
    pytester.makepyfile(TESTS)
    with zipfile.ZipFile(tmp_path / "game.zip", "w") as package:
        package.writestr("Mine/mine.exe", "the user's game")
    address = serve("--pods=2")
    with vpod.connect(address) as client:
        key = client.pods().provision().hex()
        install = "console", "install", tmp_path / "game.zip", "--all", "--drive-clock"
        client.vpodctl(*install, "--exe=Mine/mine.exe", "--name=Mine", f"--key={key}")
        client.pods().verify(install_phase="complete", times=1)
        yield UsersServer(client, Path(serve.facts[address]["dataDir"]))


def test_exported_variables_give_it_no_pods(users, pytester, monkeypatch):
    monkeypatch.setenv("VPOD_SERVER", users.client.server)
    monkeypatch.setenv("VPOD_LEASED_ADDRESSES", ",".join(users.client.addresses))
    monkeypatch.setenv("VPOD_LEASED_PODS", "1,2")
    monkeypatch.setenv("VPOD_DATA_DIR", str(users.folder))
    monkeypatch.setenv("VPOD_GAMES_ROOT", str(users.folder))
    cursor = users.client.pods().cursor()
    result = pytester.runpytest_subprocess("-s")
    users.assert_unchanged()
    result.assert_outcomes(passed=2)
    assert not users.client.pods().log(kinds=["frame"], after=cursor)


def test_variables_of_a_run_that_is_over_do_not_disturb_its_own_server(pytester, monkeypatch):
    for name in "VPOD_TOKEN_FILE", "VPOD_LAB", "VPOD_CA":
        monkeypatch.setenv(name, str(pytester.path / "gone"))
    monkeypatch.setenv("VPOD_RUN", "1")
    pytester.makepyfile(TESTS)
    pytester.runpytest_subprocess().assert_outcomes(passed=2)


@pytest.mark.parametrize("command", [["lease", "run", "--count=2"], ["run", "--pods=2"]])
def test_leased_pods_are_not_wiped(users, pytester, command):
    server = users.client.server
    result = pytester.run(program("vpodctl"), "--server", server, *command, "--", *PYTEST, "-s")
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines([f"server: {server}"])
    users.assert_unchanged()


def test_a_stale_lease_is_an_error_and_touches_nothing(users, pytester, monkeypatch):
    token = users.client.call(AcquireLeaseRequest(holder="earlier", count=2)).lease.token
    users.client.call(ReleaseLeaseRequest(token=token))
    cursor = users.client.pod(1).stop_game()
    monkeypatch.setenv("VPOD_SERVER", users.client.server)
    monkeypatch.setenv("VPOD_LEASE", token)
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(errors=2)
    result.stdout.fnmatch_lines(["E*the lease in VPOD_LEASE cannot be confirmed*has expired*"])
    assert not users.client.pod(1).log(after=cursor)
    users.assert_unchanged()
