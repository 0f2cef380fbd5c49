"""The client, without the fixture."""

import gc
import os
import socket
import subprocess
import threading
import warnings
import zipfile
from contextlib import suppress

import grpc
import pytest
import vpod
from conftest import only_on_unix
from vpod.v1.common_pb2 import POWER_BOOTING, POWER_OFF, POWER_ON, PodSelector
from vpod.v1.lease_service_pb2 import ListLeasesRequest
from vpod.v1.power_service_pb2 import PowerOffRequest
from vpod.v1.power_service_pb2_grpc import PowerServiceStub


@pytest.fixture
def client():
    with vpod.start(3, seed=7) as client:
        yield client


def refusal(work, *words, **keywords):
    with pytest.raises(vpod.VpodError) as raised:
        work(*words, **keywords)
    return raised.value


def test_clocks_faults_and_waits(client):
    pod = client.pod(2)
    pod.pause_clock()
    fault = pod.add_fault("slow-boot", delay=3600)
    off = pod.power_off()
    pod.power_on()
    assert pod.status().power == POWER_BOOTING
    late = refusal(pod.wait, state="waiting-for-egg", within=0.01)
    assert (late.code, late.reason) == ("deadline_exceeded", "WAIT_TIMEOUT")
    assert "pod 2" in str(late)
    pod.advance_clock(3600)
    pod.wait(power="off", after=off, within=0)
    pod.wait(egg_kept=False)
    fault.remove()
    assert refusal(fault.remove).reason == "FAULT_NOT_FOUND"
    assert refusal(client.pod, 4).reason == "POD_NOT_FOUND"


def test_a_mission_is_verified_and_traced(client, tmp_path):
    client.vpodctl("console", "mission", "--pod=1,2", "--drive-clock")
    pods = client.pods(1, 2)
    pods.verify(order="egg-file,run,stop", egg_pilots=pods.addresses, no_egg_fields=["a.b"])
    pods.verify(message="run", state="running-mission", times=1, egg_fields=["mission.map"])
    assert refusal(client.pods().verify, message="run").reason == "EXPECTATION_FAILED"
    assert client.pod(1).egg().summary.pilot_count == 2
    assert "received Stop" in client.pod(1).log(kinds=["frame"], limit=2)[1].text
    pods.save_trace(tmp_path / "new" / "t.zip", failure="why")
    assert "traffic.pcapng" in zipfile.ZipFile(tmp_path / "new" / "t.zip").namelist()


def test_the_stubs_are_within_reach(client):
    PowerServiceStub(client.channel).PowerOff(PowerOffRequest(pods=PodSelector(numbers=[3])))
    assert client.pod(3).status().power == POWER_OFF


def test_a_lease_is_held_counted_from_one_and_released(client):
    with client.lease(1), client.lease(2, ttl=2) as leased:
        assert leased.addresses == client.addresses[1:]
        leased.pod(1).power_off()
        assert refusal(client.pod(2).power_on).reason == "POD_LEASED"
        assert refusal(client.lease, within=2.5).reason == "WAIT_TIMEOUT"
        assert leased.vpodctl("power-on").count("on") == 2
    assert not client.call(ListLeasesRequest()).leases
    assert client.pod(2).status().power == POWER_ON


def test_a_watch_resumes_with_no_gap(client):
    listener, links = socket.create_server(("127.0.0.1", 0)), []

    def pump(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)

    def relay():
        with suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.create_connection(client.server.split(":"))
                links.append(near)
                for ends in (near, far), (far, near):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    threading.Thread(target=relay, daemon=True).start()
    with listener, vpod.connect(f"127.0.0.1:{listener.getsockname()[1]}") as far:
        events = far.pods().watch(kinds=["power"], within=60)
        client.pod(1).power_off()
        assert next(events).pod == 1
        links.pop().shutdown(socket.SHUT_RDWR)
        client.pod(2).power_off()
        client.pod(3).power_off()
        assert [next(events).pod, next(events).pod] == [2, 3]
        assert refusal(next, far.pods().watch(within=0.05)).reason == "WAIT_TIMEOUT"


def test_tls_a_token_and_a_client_certificate(tmp_path, serve):
    for name in "server", "client":
        make = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key"
        more = (
            f"-out {name}.pem -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        )
        subprocess.run(f"{make} {more}".split(), cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "token").write_text("s" * 40 + "\r\n", "utf-16")
    tls = "--tls-cert=server.pem", "--tls-key=server.key", "--tls-client-ca=client.pem"
    server = serve("--token-file=token", *tls)
    files = {"ca": "server.pem", "client_cert": "client.pem", "client_key": "client.key"}
    files = {name: tmp_path / it for name, it in files.items()}
    with vpod.connect(server, token_file=tmp_path / "token", **files) as client:
        client.pod(1).power_off()
        assert "off" in client.vpodctl("status")
    assert refusal(vpod.connect, server, **files).reason == "TOKEN_REFUSED"
    assert (
        refusal(vpod.connect, server, **files | {"ca": files["client_cert"]}).code == "unavailable"
    )


def test_a_file_that_a_variable_names_is_found_after_the_folder_changes(
    tmp_path, serve, monkeypatch
):
    (tmp_path / "token").write_text("s" * 40)
    monkeypatch.setenv("VPOD_SERVER", serve("--token-file=token"))
    monkeypatch.setenv("VPOD_TOKEN_FILE", "token")
    monkeypatch.chdir(tmp_path)
    with vpod.connect() as client:
        monkeypatch.chdir(tmp_path.parent)
        client.vpodctl("status")


def test_a_connection_that_is_refused_leaves_no_channel_open(client, monkeypatch):
    channel = grpc.insecure_channel(client.server, [("grpc.enable_http_proxy", 0)])
    # gRPC crashes if a stub is made for a channel that is already closed.
    stub = PowerServiceStub(channel)
    monkeypatch.setattr("vpod._connection.open_channel", lambda *_: channel)
    monkeypatch.setattr("vpod._connection.VERSION", "99.1.0")
    refusal(vpod.connect, client.server)
    with pytest.raises(ValueError, match="(?i)closed"):
        stub.PowerOff(PowerOffRequest())


def test_a_server_that_is_older_than_the_package_is_refused(client, monkeypatch):
    # tests/full/released.sh meets a real one.
    monkeypatch.setattr("vpod._connection.VERSION", "99.1.0")
    error = refusal(vpod.connect, client.server)
    assert error.code == "unimplemented"
    assert str(error).endswith("which is too old; update it to 99.1 or later")


def test_a_start_that_fails_says_why(tmp_path, monkeypatch):
    (tmp_path / "bad.toml").write_text("pdos = 3")
    assert "pdos" in str(refusal(vpod.start, config=tmp_path / "bad.toml"))
    monkeypatch.setenv("VPOD_BIN", str(tmp_path))
    assert "no vpod-server" in str(refusal(vpod.start))


def test_a_temporary_folder_that_cannot_be_used_is_named_as_the_cause(monkeypatch, tmp_path):
    for name in "TMPDIR", "TMP":
        monkeypatch.setenv(name, str(tmp_path / "missing"))
    assert "cannot make a folder in" in str(refusal(vpod.start))


@only_on_unix("it needs a limit on a file's size, and file modes")
def test_a_trace_that_cannot_be_written_leaves_the_old_one(client, tmp_path):
    trace = tmp_path / "trace.zip"
    trace.write_bytes(b"old")
    trace.chmod(0o640)
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            client.pods().save_trace(trace)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (trace.read_bytes(), os.listdir(tmp_path)) == (b"old", ["trace.zip"])

    (tmp_path / "link").symlink_to(trace)
    client.pods().save_trace(tmp_path / "link")
    assert zipfile.is_zipfile(trace) and trace.stat().st_mode & 0o777 == 0o640


def test_a_wipe_warns_of_what_it_left(serve, tmp_path):
    (tmp_path / "games").mkdir()
    (tmp_path / "games" / "mine.txt").write_text("the user's")
    with vpod.connect(serve("--games-root=games")) as client:
        with pytest.warns(UserWarning, match="vpod: .*mine.txt"):
            warnings.simplefilter("error")
            client.pods().restore(wipe=True)
        leased = client.lease(wipe=True)
        with pytest.warns(UserWarning, match="vpod: .*mine.txt"):
            leased.close()


def test_pods_takes_a_list_and_an_empty_one_is_not_all(client):
    assert client.pods([1, 3]).addresses == client.pods(1, 3).addresses == client.addresses[::2]
    with pytest.raises(ValueError, match="no pod to choose"):
        client.pods([])
    with pytest.raises(TypeError, match="'1,2' is not"):
        client.pods("1,2")


def test_a_long_list_of_pods_says_that_it_is_cut():
    with vpod.start(22) as client:
        assert str(refusal(client.pod, 23)).endswith("19, 20 and 2 more")


def test_a_check_of_nothing_is_refused(client):
    pods = client.pods()
    for nothing in {}, {"rules": []}, {"order": []}, {"egg_pilots": []}, {"egg_fields": []}:
        assert refusal(pods.verify, **nothing).code == "invalid_argument"
    with pytest.raises(ValueError, match="exactly one condition"):
        pods.wait()
    with pytest.raises(ValueError, match="at least 1"):
        pods.log(limit=0)


def test_a_leases_token_is_in_no_repr(client):
    with client.lease() as leased:
        access = leased._servers[0].access
        assert access.lease not in repr(access) + repr(leased)


def test_a_server_whose_client_is_dropped_ends():
    client = vpod.start(1)
    process = client._scope.own_server._process
    del client
    gc.collect()
    assert process.poll() == 0


def test_a_pod_keeps_its_server_and_its_lease_alive():
    pod = vpod.start(1).lease().pod(1)
    gc.collect()
    pod.power_off()
    assert pod.status().lease_holder
