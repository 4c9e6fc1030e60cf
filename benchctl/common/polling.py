"""The last resort for a peak: watch a gauge from a second thread."""

import threading
from collections.abc import Callable

from benchctl.common.errors import Skip

_INTERVAL_S = 0.0005
_FEWEST_READINGS = 5


def highest_during(call: Callable[[], None], gauge: Callable[[], int]) -> int:
    """The highest reading while `call` runs: a lower bound on the true peak."""
    readings = [gauge()]
    done = threading.Event()

    def watch() -> None:
        while not done.wait(_INTERVAL_S):
            readings.append(gauge())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        call()
    finally:
        done.set()
        watcher.join()
    if len(readings) < _FEWEST_READINGS:
        raise Skip("memory can only be polled here, and the call was too short or held the GIL")
    return max(readings)
