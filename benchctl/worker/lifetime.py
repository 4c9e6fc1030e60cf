"""Counts towards the long life that a process needs in order to meet a rare cost, such as a flush."""

from benchctl.common.protocol import LONG_LIFE_CALLS, LONG_LIFE_S

# A cost often comes after a round number of calls, so a trial that is this close to them all makes them all.
_STRETCH = 1.5


class Lifetime:
    def __init__(self) -> None:
        self._calls, self.seconds = 0, 0.0

    def add(self, calls: int, seconds: float) -> None:
        """`seconds` includes the untimed preparation of the calls, and no wait for a core."""
        self._calls += calls
        self.seconds += seconds

    @property
    def is_long(self) -> bool:
        return self._calls >= LONG_LIFE_CALLS or self.seconds >= LONG_LIFE_S

    @property
    def is_enough(self) -> bool:
        if self._calls >= LONG_LIFE_CALLS:
            return True
        return self.is_long and self.seconds * LONG_LIFE_CALLS > _STRETCH * LONG_LIFE_S * self._calls
