"""A console that stays open: it polls its pods, and runs a mission whenever press.py asks.

It has one bug, for `vpodctl explore` to find. `--fixed` turns it off.
"""

import argparse
import contextlib
import os
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

MUNGA_PORT, BUTTON_PORT = 1501, 1599
POLL_PERIOD, RECONNECT_PAUSE, REPLY_TIMEOUT, STEP_TIMEOUT, FLIGHT_TIME = 0.1, 0.2, 1.0, 3.0, 0.2
MAX_FAILURES = 5

# The numbers of docs/reference/wire.md. A message is named by its client and message fields.
QUERY, RESPONSE, EGG, EGG_ACK = (4, 3), (5, 1), (0, 3), (0, 4)
RUN, STOP, ABORT = (4, 5), (4, 6), (4, 11)
IDLE, LOADED, RUNNING, ENDING, ABORTING = 1, 3, 5, 6, 10
IN_MISSION = {2, LOADED, 4, RUNNING, 8, 9}
GAMES = {0: "Red Planet", 1: "BattleTech"}


def frame(kind: tuple[int, int], body: bytes = b"") -> bytes:
    return struct.pack("<7I", kind[0], 0, 0, 0, 12 + len(body), kind[1], 1) + body


def egg_frames(game: int, pilots: list[str]) -> bytes:
    lines = ["[mission]", f"adventure={GAMES[game]}", "map=canal", "scenario=race", "[pilots]"]
    lines += [f"pilot={address}" for address in pilots]
    egg = "".join(f"{line}\0" for line in lines).encode()
    chunks = [egg[start : start + 1000] for start in range(0, len(egg), 1000)]
    bodies = [struct.pack("<3I1000s", n, len(egg), len(c), c) for n, c in enumerate(chunks)]
    return b"".join(frame(EGG, body) for body in bodies)


def read_state_and_game(link: socket.socket) -> tuple[int, int]:
    def read(size: int) -> bytes:
        data = b""
        while len(data) < size:
            part = link.recv(size - len(data))
            if not part:
                raise ConnectionError("the pod closed the connection")
            data += part
        return data

    # An EggAck can come ahead of the answer. The state tells as much, so it is passed over.
    while (header := struct.unpack("<I12xII4x", read(28))) != (RESPONSE[0], 24, RESPONSE[1]):
        if header != (EGG_ACK[0], 12, EGG_ACK[1]):
            raise ConnectionError("the pod sent an unknown frame")
    state, game = struct.unpack("<4xII", read(12))
    if state not in IN_MISSION | {IDLE, ENDING, ABORTING} or game not in GAMES:
        raise ConnectionError("the pod sent an unknown state or game")
    return state, game


class Pod:
    def __init__(self, address: str) -> None:
        self.address = address
        self.state: int | None = None  # None while the pod does not answer.
        self.game = 0
        self.must_abort = False
        self.link: socket.socket | None = None
        self.lock = threading.Lock()

    def watch(self, is_fixed: bool) -> None:
        """Polls the pod, and connects again whenever the connection is lost."""
        failures = 0
        # The bug: a pod that is off for a second is lost for good. The fix is to keep trying.
        while is_fixed or failures < MAX_FAILURES:
            with contextlib.suppress(OSError):
                self.link = socket.create_connection((self.address, MUNGA_PORT), REPLY_TIMEOUT)
            while self.poll():
                failures = 0
                if self.must_abort and self.state in IN_MISSION:
                    self.poll(frame(ABORT))
                time.sleep(POLL_PERIOD)
            failures += 1
            time.sleep(RECONNECT_PAUSE)
        print(f"{self.address}: giving up", flush=True)

    def poll(self, command: bytes = b"") -> bool:
        """Sends the command, if any, and asks for the state. Returns whether the pod answered."""
        with self.lock:
            if self.link is None:
                return False
            try:
                self.link.sendall(command + frame(QUERY, bytes(4)))
                self.state, self.game = read_state_and_game(self.link)
            except OSError as error:
                # A late answer would pass for the next one, so the connection must go.
                self.link.close()
                self.link = self.state = None
                print(f"{self.address}: {error}", flush=True)
                return False
            return True


def step(pods: list[Pod], name: str, command: bytes, wanted: set[int]) -> None:
    """Sends the command to all pods at once, and waits until each is in a wanted state."""
    with ThreadPoolExecutor(len(pods)) as threads:
        list(threads.map(lambda pod: pod.poll(command), pods))
    deadline = time.monotonic() + STEP_TIMEOUT
    while late := [pod.address for pod in pods if pod.state not in wanted]:
        if time.monotonic() > deadline:
            raise TimeoutError(f"{name} timed out on {', '.join(late)}")
        time.sleep(0.01)


def run_mission(pods: list[Pod]) -> str:
    """Runs one mission, and returns what to tell the operator."""
    try:
        # A pod may have died since its last poll, so each is asked again.
        step(pods, "the check", b"", {IDLE})
        if len({pod.game for pod in pods}) > 1:
            return "failed: the pods run different games"
        for pod in pods:
            pod.must_abort = False
        step(pods, "Load", egg_frames(pods[0].game, [pod.address for pod in pods]), {LOADED})
        step(pods, "Run", frame(RUN), {RUNNING})
        time.sleep(FLIGHT_TIME)
        step(pods, "Stop", frame(STOP, bytes(4)), {ENDING, IDLE})
    except TimeoutError as error:
        # Each pod's thread sends Abort until it has worked, also to a pod that comes back later.
        for pod in pods:
            pod.must_abort = True
        deadline = time.monotonic() + STEP_TIMEOUT
        while any(pod.state in IN_MISSION for pod in pods) and time.monotonic() < deadline:
            time.sleep(0.01)
        return f"failed: {error}"
    return "completed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fixed", action="store_true", help="never give a pod up")
    is_fixed = parser.parse_args().fixed
    addresses = os.environ.get("VPOD_LEASED_ADDRESSES")
    if not addresses:
        parser.error("VPOD_LEASED_ADDRESSES must list the pods' addresses, with commas")
    pods = [Pod(address) for address in addresses.split(",")]

    # The button is on the first pod's loopback address, so several consoles can run at once.
    with socket.create_server((pods[0].address, BUTTON_PORT)) as button:
        for pod in pods:
            threading.Thread(target=pod.watch, args=(is_fixed,), daemon=True).start()
        while True:
            with contextlib.suppress(ConnectionError), button.accept()[0] as operator:
                outcome = run_mission(pods)
                print(outcome, flush=True)
                operator.sendall(outcome.encode())


if __name__ == "__main__":
    main()
