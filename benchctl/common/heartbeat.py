"""Says what a command is waiting for, whenever it has had nothing else to report for a while."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from benchctl.common.repeating import repeating

# A line this rare costs the timed calls nothing, and still shows that the command is alive.
QUIET_S = 20.0


@contextmanager
def heartbeat(say: Callable[[str], None], activity: Callable[[], str]) -> Iterator[Callable[[], None]]:
    """`activity` returns words such as "building A". The value is to be called at each step forward."""
    stepped_at = time.monotonic()

    def note_step() -> None:
        nonlocal stepped_at
        stepped_at = time.monotonic()

    def beat() -> None:
        if (waited_s := time.monotonic() - stepped_at) >= QUIET_S:
            say(f"Still {activity()}, after {waited_s:.0f} s")

    with repeating(beat, QUIET_S):
        yield note_step
