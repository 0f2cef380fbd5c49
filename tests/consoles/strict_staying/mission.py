"""The Load, Run and Stop buttons. A mission flies on all the pods or on none."""

import time

import munga
from bugs import bug
from game_link import GameLink
from settings import PAUSE, REPLY_TIMEOUT, STATE_TIMEOUT


class Mission:
    def __init__(self, links: list[GameLink]) -> None:
        self.links = links
        self.phase = "idle"

    def load(self) -> str:
        if self.phase != "idle":
            return "refused: a mission is under way"
        if not self.all_ready():
            return "refused: not all pods are ready"
        self.phase = "loading"
        frames = munga.egg_frames([link.address for link in self.links])
        for link in self.links:
            link.acked = False
            link.order(frames)
        if not self.await_state(munga.LOADED):
            self.abort([link for link in self.links if link.acked or not bug("abort-only-acked")])
            self.phase = "idle"
            return "failed: the load was aborted"
        self.phase = "loaded"
        return "done"

    def run(self) -> str:
        if self.phase != "loaded":
            return "refused: no mission is loaded"
        self.phase = "launching"
        # A pod may have died since the load.
        if self.await_state(munga.LOADED):
            for link in self.links:
                link.order(munga.message(munga.RUN))
            if self.await_state(munga.RUNNING):
                self.phase = "running"
                return "done"
        self.abort(self.links)
        if not bug("stuck-phase"):
            self.phase = "idle"
        return "failed: the launch was aborted"

    def stop(self) -> str:
        if self.phase not in ("loaded", "running"):
            return "refused: there is no mission"
        for link in self.links:
            link.end_mission(munga.STOP)
        self.phase = "idle"
        return "done" if self.await_state(munga.IDLE) else "failed: still stopping some pods"

    def abort(self, links: list[GameLink]) -> None:
        for link in links:
            link.end_mission(munga.ABORT)
        self.await_state(munga.IDLE)

    def poll_now(self) -> float:
        since = time.monotonic()
        for link in self.links:
            link.wake.set()
        return since

    def all_ready(self) -> bool:
        if bug("stale-ready"):
            samples = [link.last_answer for link in self.links]
        else:
            # A pod may have died since the last tick, so each is asked again.
            since = self.poll_now()
            while any(link.sample.asked < since for link in self.links):
                if time.monotonic() > since + 3 * REPLY_TIMEOUT:
                    return False
                time.sleep(PAUSE)
            samples = [link.sample for link in self.links]
        return all(
            sample.state == munga.IDLE
            and (sample.game == munga.RED_PLANET or bug("game-unchecked"))
            for sample in samples
        )

    def await_state(self, state: int) -> bool:
        since = self.poll_now()
        while not all(self.has_reached(link, state, since) for link in self.links):
            if time.monotonic() > since + STATE_TIMEOUT:
                return False
            time.sleep(PAUSE)
        return True

    def has_reached(self, link: GameLink, state: int, since: float) -> bool:
        sample = link.sample
        if bug("barrier-skips-offline") and sample.state is None and state != munga.IDLE:
            return True
        # Without an EggAck, nothing shows that the loaded mission is ours.
        if state == munga.LOADED and not link.acked:
            return False
        return sample.asked >= since and sample.state == state
