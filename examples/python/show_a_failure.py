"""Fails on purpose, to show what the fixture reports. Run it with `pytest show_a_failure.py`."""

from vpod.v1.power_service_pb2 import StopGameRequest

from bench import pods


def test_the_game_is_running(bench):
    bench.power.StopGame(StopGameRequest(pods=pods(3)))
    assert bench.pod(3).game_running
