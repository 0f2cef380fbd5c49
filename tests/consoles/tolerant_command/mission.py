"""Flies one mission with all the pods that can."""

import time

from bugs import bug
from munga import LOADED, RUNNING
from pod import Pod, StillLoading
from support import in_parallel, say

STRIKES = 2
FLIGHT_TIME = 0.06


def build_egg(map_name: str, crew: list[Pod]) -> bytes:
    lines = ["[mission]", "adventure=Red Planet", f"map={map_name}", "scenario=race", "[pilots]"]
    lines += [f"pilot={pod.address}" for pod in crew]
    for pod in crew:
        lines += [f"[{pod.address}]", f"name=Pilot {pod.seat}"]
    lines += ["[course]"] + [f"gate={n},{n * 250},{n * 37 % 400},open" for n in range(48)]
    return "".join(line + "\0" for line in lines).encode()


class Mission:
    def __init__(self, map_name: str, pods: list[Pod], last: bool) -> None:
        self.map_name = map_name
        self.pods = pods
        self.last = last
        self.strikes = {pod: 0 for pod in pods}

    def crew(self) -> list[Pod]:
        return [pod for pod in self.pods if not pod.sat_out]

    def blame(self, failures: dict[Pod, Exception]) -> None:
        # Pods wait for their peers, so a slow load counts only if nothing else explains it.
        culprits = [pod for pod, error in failures.items() if not isinstance(error, StillLoading)]
        for pod in culprits or failures:
            self.strikes[pod] += 1
            if self.strikes[pod] >= STRIKES:
                say(f"{pod}: sits out")
                pod.sat_out = True
                if not bug("sat-out-not-aborted") and pod.engaged:
                    in_parallel(Pod.clear, [pod])

    def start(self) -> list[Pod]:
        """Returns the pods that launched. Each failed round costs a strike, so the loop ends."""
        egg = build_egg(self.map_name, self.crew())
        while crew := self.crew():
            if not bug("egg-built-once"):
                egg = build_egg(self.map_name, crew)
            failures = in_parallel(Pod.prepare, crew)
            if not failures:
                failures = in_parallel(lambda pod, egg=egg: pod.load(egg), crew)
            if not failures and not bug("no-check-before-run"):
                # A pod may have died while a slower one was loading.
                failures = in_parallel(lambda pod: pod.confirm(LOADED), crew)
            if not failures:
                failures = in_parallel(Pod.launch, crew)
            if not failures:
                return crew
            self.blame(failures)
        return []

    def fly(self) -> bool:
        flying = self.start()
        time.sleep(FLIGHT_TIME if flying else 0)
        lost = in_parallel(lambda pod: pod.confirm(RUNNING), flying)
        in_parallel(lambda pod: pod.stop(self.last), flying)
        flown = len(lost) < len(flying)
        if bug("dropout-fails-mission") and lost:
            flown = False
        say(f"{self.map_name}: {'flown' if flown else 'could not be flown'}")
        return flown
