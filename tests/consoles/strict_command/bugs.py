"""The defects that --bug can switch on, one at a time."""

BUGS: dict[str, str] = {
    "reply-no-timeout": "The wait for a StateResponse has no timeout.",
    "short-read": "One recv is taken to return a whole Munga header or body.",
    "deadline-renewed": "Each round of answers renews the deadline of the wait for a state.",
    "cleanup-stops-early": "The first pod that cannot be aborted ends the aborts of the rest.",
    "engaged-after-ack": "A pod is noted for clean-up only once its EggAck has come.",
    "cleanup-dead-socket": "Clean-up aborts on the old connection, and never reconnects.",
    "barrier-last-pod": "The load barrier overwrites its flag, so only the last pod counts.",
    "game-unchecked": "The game that a pod reports is never compared with the mission's.",
    "flight-drops-lost-pod": "A pod that is lost in flight is silently dropped from the list.",
    "fixed-restart-pause": "A fixed pause and one connect replace the wait for the restart.",
    "last-stop-unconfirmed": "After the last mission's Stop, nothing checks that it ended.",
    "egg-resent": "A late EggAck makes it send the egg again, whatever the pod's state.",
    "stale-egg": "The egg is cached by its pilots, so the second mission has the first map.",
    "failed-install-accepted": "IsCompleted is taken for success, without a look at Status.",
    "install-no-deadline": "The install's progress is polled with no deadline.",
    "install-done-at-95": "An install counts as done once its progress is at 95 percent.",
    "volume-error-swallowed": "An error reply in setting the volume is printed and forgotten.",
    "launch-retried": "LaunchApp is repeated after a lost reply, though it is not idempotent.",
    "kill-needs-pid": "Clean-up kills the app only where LaunchApp's reply has come.",
    "launcher-eof-loop": "The launcher's reader takes end of stream for no data yet, for ever.",
}

ACTIVE: set[str] = set()


def bug(name: str) -> bool:
    return name in ACTIVE
