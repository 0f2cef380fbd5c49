"""The package has every call, fault and rule, and in vpodctl's words."""

import importlib
import inspect
import re
from pathlib import Path
from typing import get_args

import pytest
from google.protobuf.message_factory import GetMessageClass
from vpod import PodSet, VpodError, _words
from vpod.v1.check_service_pb2 import Rule

PROTO = Path(__file__).parents[3] / "proto/vpod/v1"
RENAMED = {"in": "state", "for": "duration", "while": "while_state", "not": "negate"}
VALUES = {
    "delay": 0.25, "jitter": 0.5, "gap": 0.5, "duration": 3, "rate": 2048, "bytes": 7, "offset": 3,
    "state": "running-mission", "message": "run", "game": "bt", "host_id": 9, "at": 60,
    "method": "LaunchApp", "error": "no", "link": "launcher", "direction": "from-pod",
    "on": "state-query", "after": 2, "while_state": "waiting-for-egg", "skip": 1, "times": 2,
    "probability": 0.5,
}  # fmt: skip


def flags(vpod, *command):
    own = re.sub(r"(?s)\n(Global options|Pods):.*?(?=\n\n)", "", vpod.vpodctl(*command, "--help"))
    return set(re.findall(r"(?m)^ {6}--([a-z-]+)", own))


def keyword(flag):
    return RENAMED.get(flag, flag.replace("-", "_"))


def test_every_call_of_the_contract_reaches_the_server(vpod):
    called = []
    for path in PROTO.glob("*_service.proto"):
        [service] = importlib.import_module(
            f"vpod.v1.{path.stem}_pb2"
        ).DESCRIPTOR.services_by_name.values()
        for method in service.methods:
            try:
                response = vpod.call(GetMessageClass(method.input_type)())
                response = next(response) if method.server_streaming else response
                assert response.DESCRIPTOR.name == method.output_type.name
            except VpodError as error:
                assert error.reason, error
            called.append(method.name)
    declared = [it for path in PROTO.iterdir() for it in re.findall(r"rpc (\w+)", path.read_text())]
    assert sorted(called) == sorted(declared)


def test_every_fault_and_flag_means_what_it_does_in_vpodctl(vpod):
    listed = vpod.vpodctl("fault", "add", "--help").split("Faults:")[1].split("  help")[0]
    kinds = re.findall(r"(?m)^  ([a-z-]+)", listed)
    assert sorted(kinds) == sorted(get_args(_words.FaultKind))
    for kind in kinds:
        vpod.pods().clear_faults()
        values = {it: VALUES[keyword(it)] for it in flags(vpod, "fault", "add", kind)}
        if "in" in values:
            del values["while"]
        if kind in ("slow-close", "refuse"):
            del values["direction"]
        times = "delay", "jitter", "gap", "for", "after"
        words = [f"--{name}={it}{'s' * (name in times)}" for name, it in values.items()]
        vpod.vpodctl("fault", "add", "--pod=1", kind, *words)
        vpod.pod(2).add_fault(kind, **{keyword(name): it for name, it in values.items()})
        [theirs], [ours] = (vpod.pod(it).status().faults for it in (1, 2))
        ours.id = theirs.id
        assert ours == theirs


def test_every_rule_is_judged(vpod):
    assert len(get_args(_words.Rule)) == len(Rule.keys()) - 1
    vpod.vpodctl("console", "mission", "--all", "--drive-clock")
    vpod.pods().verify(rules=get_args(_words.Rule), checked_within=60)
    with pytest.raises(VpodError, match="checked-within is broken"):
        vpod.pods().verify(checked_within=1e-6)


@pytest.mark.parametrize("command", ["wait", "verify"])
def test_every_flag_of_a_check_is_a_keyword(vpod, command):
    keywords = inspect.signature(getattr(PodSet, command)).parameters
    missing = [
        it for it in map(keyword, flags(vpod, command)) if {it, f"{it}s"}.isdisjoint(keywords)
    ]
    assert missing == []


def test_every_setting_is_a_keyword(vpod):
    assert set(map(keyword, flags(vpod, "set"))) == set(_words.Settings.__annotations__)
    pod = vpod.pod(1)
    pod.set(game="bt", watchdog=False, loading_time=0.25, assumed_peers=["10.0.0.1"])
    pod.set(assumed_peers=[])
    vpod.vpodctl(
        "set", "--pod=2", "--game=bt", "--watchdog=off", "--loading-time=250ms", "--host-id=1"
    )
    assert pod.status().settings == vpod.pod(2).status().settings


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda it: it.add_fault("hnag"), "'hnag' is no fault; choose from: latency"),
        (lambda it: it.add_fault("hang", delay=1), "no option of hang; choose from: state"),
        (lambda it: it.add_fault("hang", state="loading"), "choose from: waiting-for-egg"),
        (lambda it: it.add_fault("latency", delay="2s"), "as seconds or a timedelta"),
        (lambda it: it.add_fault("hang"), "state"),
        (lambda it: it.set(colour="red"), "no setting"),
        (lambda it: it.wait(), "exactly one"),
        (lambda it: it.wait(power="on", egg_kept=False), "exactly one"),
        (lambda it: it.verify(), "expectation"),
        (lambda it: it.verify(times=0), "what to count"),
        (lambda it: it.verify(order="egg-file,rnu"), "rnu.*or give a message"),
        (lambda it: it.add_fault("refuse", on="rnu"), "rnu.*or give a message"),
        (lambda it: it.verify(order=[], nothing_unexpected=True), "order"),
        (lambda it: it.verify(method="", nothing_unexpected=True), "event"),
        (lambda it: it.verify(no_egg_fields="a,b"), "as a list"),
        (lambda it: it.add_fault("refuse", on=""), "method"),
        (lambda it: it.advance_clock(), "either"),
    ],
)
def test_a_mistake_is_named(vpod, mistake, cause):
    with pytest.raises((ValueError, TypeError, VpodError), match=cause):
        mistake(vpod.pod(1))
