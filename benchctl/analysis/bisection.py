"""A belief about where in a line of commits a step lies, which noisy measurements sharpen."""

import math
from collections.abc import Sequence
from itertools import pairwise

# No one measurement counts for more than these odds, so that later ones can outweigh a misleading one.
_MOST_ODDS = 60
_FREEDOM = 4  # Of a pair's noise, whose tails are heavy.


class Belief:
    """Positions count from the good end, 0. A step at `n` lies between `n - 1` and `n`."""

    def __init__(self, length: int, step_log: float, noise_log: float) -> None:
        self._weights = [0.0, *[1 / (length - 1)] * (length - 1)]
        self._working = list(range(length))
        # Other changes in the range shift a commit's level too.
        self._step_log, self._noise_log = step_log, max(noise_log, abs(step_log) / 8)

    def likeliest(self) -> tuple[int, int, float]:
        """The working commits on either side of the step, and the chance of that."""
        spans = ((a, b, sum(self._weights[a + 1 : b + 1])) for a, b in pairwise(self._working))
        return max(spans, key=lambda span: span[2])

    def most_telling(self) -> int | None:
        """The commit that is as likely to be past the step as not."""
        return min(self._working[1:-1], key=lambda at: abs(sum(self._weights[: at + 1]) - 0.5), default=None)

    def skip(self, position: int) -> None:
        self._working.remove(position)

    def observe(self, position: int, logs: Sequence[float]) -> None:
        """Each pair's logarithm of that commit's figure over the good end's."""
        log_odds = sum(self._log_density(log - self._step_log) - self._log_density(log) for log in logs)
        self.weigh(1, position, math.exp(max(-math.log(_MOST_ODDS), min(log_odds, math.log(_MOST_ODDS)))))

    def weigh(self, first: int, last: int, odds: float) -> None:
        weights = [weight * (odds if first <= at <= last else 1) for at, weight in enumerate(self._weights)]
        self._weights = [weight / total for total in [sum(weights)] for weight in weights]

    def _log_density(self, error: float) -> float:
        return -(_FREEDOM + 1) / 2 * math.log1p((error / self._noise_log) ** 2 / _FREEDOM)
