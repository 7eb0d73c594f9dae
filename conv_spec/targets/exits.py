"""Words for how a process ended."""

import signal


def describe_exit(status: int) -> str:
    """`status` is as subprocess gives it: negative for a signal."""
    if -status in list(signal.Signals):
        return f"died of {signal.Signals(-status).name} ({signal.strsignal(-status)})"
    return f"exited with status {status}"
