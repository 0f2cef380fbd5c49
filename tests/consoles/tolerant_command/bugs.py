"""The defects that `--bug NAME` can switch on."""

BUGS: dict[str, str] = {
    "egg-built-once": "The egg is built before the retry loop, so it still lists a sat-out pod.",
    "reload-skips-loaded": "A reload leaves out pods that are loaded, which keep the older egg.",
    "reconnect-no-timeout": "Only a pod's first game connection gets a reply timeout.",
    "exit-any-mission": "The exit code is 0 if any mission flew, and not only if all did.",
    "sequence-not-reset": "The chunk counter is reset by an EggAck, and not by a new egg.",
    "no-check-before-run": "Run goes out on each pod's old load result, with no fresh roll call.",
    "stop-unconfirmed": "The last mission's Stop counts as done once it is written.",
    "sat-out-not-aborted": "A sat-out pod is forgotten, and nobody ends its mission.",
    "resend-without-ack": "A missing EggAck has the egg sent again, whatever the pod's state.",
    "results-in-finish-order": "The threads' results are matched to pods in order of finishing.",
    "deadline-renewed": "Each answer from a loading pod renews the deadline for its load.",
    "timed-out-link-kept": "A game connection that timed out is replaced, but never closed.",
    "dropout-fails-mission": "One pod lost in flight fails the mission that the others flew.",
    "failed-install-accepted": "IsCompleted is taken for success, without a look at the status.",
    "launch-retried-blindly": "LaunchApp is repeated after a lost reply, like a harmless call.",
    "volume-error-ignored": "The volume is set with no look at the error, and is not read back.",
    "launcher-eof-spin": "The launcher's read loop does not notice the end of the stream.",
    "cipher-kept": "A new launcher connection decrypts with the last connection's cipher.",
    "garbled-reply-uncaught": "A launcher reply that is not JSON raises an error nobody catches.",
    "poll-loss-reinstalls": "A lost progress poll starts a second install beside the first.",
}

ACTIVE: set[str] = set()


def bug(name: str) -> bool:
    return name in ACTIVE
