"""The defects that `--bug NAME` switches on, one at a time."""

BUGS: dict[str, str] = {
    "uncapped-backoff": "The pause between reconnects doubles with no cap.",
    "early-backoff-reset": "The back-off is reset by a TCP connect, and not by a good reply.",
    "stale-input": "Unread bytes of a lost game connection are kept for the next one.",
    "timeout-leak": "A connection that timed out is replaced, but never closed.",
    "poll-latch": "A state query has no timeout, so one lost reply ends that pod's polls.",
    "short-read": "A game frame is decoded as soon as its header has come.",
    "blocking-handshake": "The launcher's greeting is awaited with a blocking read.",
    "egg-lists-site": "The egg lists every pod of the site, and not just the crew.",
    "no-reload": "After a pod fails to load, the others keep the egg that lists it.",
    "benched-for-good": "The pods that failed a load are remembered across missions.",
    "run-trusts-load": "Run does not check that the crew is still waiting for launch.",
    "stop-once": "Stop is sent once, and the pod is then taken to be out of its mission.",
    "any-game": "A pod counts as ready whichever game it reports.",
    "stale-cipher": "A new launcher connection goes on with the last one's sending cipher.",
    "completed-is-success": "An install that has completed counts as good, even if it failed.",
    "endless-install": "The wait for an install has no deadline.",
    "upload-leak": "The upload connection is closed only after a good install.",
    "blind-relaunch": "A launch whose reply was lost is repeated with no look at what runs.",
    "unchecked-app-list": "The list of installed apps is read even from an error reply.",
    "volume-retry-percent": "A retry of the volume sends the percentage, and not the fraction.",
}

chosen: set[str] = set()


def bug(name: str) -> bool:
    return name in chosen
