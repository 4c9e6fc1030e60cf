"""Finds a peak by watching a gauge from a second thread, for systems that keep no peak themselves."""

from collections.abc import Callable

from benchctl.common.errors import Skip
from benchctl.common.repeating import repeating

# Each reading takes the GIL from the call, so a shorter interval would slow it.
_INTERVAL_S = 0.0005
# With fewer readings the peak was probably missed, and no figure is better than a wrong one.
_MIN_READINGS = 5


def highest_during(call: Callable[[], None], gauge: Callable[[], int]) -> int:
    """Returns the highest reading while `call` runs, which is a lower bound on the true peak."""
    readings = [gauge()]
    with repeating(lambda: readings.append(gauge()), _INTERVAL_S):
        call()
    if len(readings) < _MIN_READINGS:
        raise Skip("memory can only be polled here, and the call was too short or held the GIL")
    return max(readings)
