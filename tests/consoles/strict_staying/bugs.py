"""The bugs that --bug can switch on."""

BUGS: dict[str, str] = {
    "no-reply-timeout": "A state poll waits for its reply for ever.",
    "reconnect-storm": "A broken game link is retried at once, and not at the next tick.",
    "gives-up": "After five failures in a row, a game link is never tried again.",
    "short-read": "A frame's body is assumed to have arrived with its header.",
    "stale-buffer": "Half a frame from a dead connection is kept for the next connection.",
    "unknown-state": "A state number is not checked before the display looks up its name.",
    "stale-ready": "Load trusts the last answer of each pod, however old it is.",
    "game-unchecked": "Load does not check which game a pod runs.",
    "barrier-skips-offline": "Once the eggs are out, pods that are offline are not waited for.",
    "abort-only-acked": "A failed load is aborted only on the pods that acknowledged the egg.",
    "stuck-phase": "A failed launch leaves the console busy, so it refuses each later Load.",
    "end-sent-once": "Stop and Abort count as done once sent, and are never repeated.",
    "stale-abort": "A new Load cancels a standing Stop but not an Abort, which ends its mission.",
    "failed-install-launched": "An install that has ended counts as one that has succeeded.",
    "install-no-deadline": "An install's progress is awaited for ever.",
    "transfer-leak": "The package's connection is closed only after a good install.",
    "launch-retried": "LaunchApp is repeated when its reply is lost.",
    "kill-error-ignored": "A restart launches the app even if the old copy was not killed.",
    "cipher-reused": "A new launcher connection goes on with the old one's sending cipher.",
    "late-reply-kept": "A launcher connection is kept after a timeout, so replies are one behind.",
}

ACTIVE: set[str] = set()


def bug(name: str) -> bool:
    return name in ACTIVE
