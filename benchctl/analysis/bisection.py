"""Tracks where in a line of commits a step probably lies, by Bayes' rule, since each measurement is noisy."""

import math
from collections.abc import Sequence
from itertools import pairwise

# No single measurement counts for more than these odds, so that later ones can outweigh a misleading one.
_MAX_ODDS = 60
# The noise of a pair is modelled as Student's t with few degrees of freedom, because outliers are common.
_NOISE_DEGREES_OF_FREEDOM = 4


class Belief:
    """A belief holds the probability that the step lies at each position.

    Positions count from the good end, which is 0. A step at `n` lies between commits `n - 1` and `n`.
    """

    def __init__(self, length: int, step_log: float, noise_log: float) -> None:
        self._weights = [0.0, *[1 / (length - 1)] * (length - 1)]
        self._working = list(range(length))
        # Other changes in the range shift a commit's time too, so the noise is never taken as tiny beside the
        # step.
        self._step_log, self._noise_log = step_log, max(noise_log, abs(step_log) / 8)

    def most_probable_span(self) -> tuple[int, int, float]:
        """Returns the two working commits that most probably enclose the step, and that probability."""
        spans = ((a, b, sum(self._weights[a + 1 : b + 1])) for a, b in pairwise(self._working))
        return max(spans, key=lambda span: span[2])

    def next_position(self) -> int | None:
        """Returns the most informative commit to measure: the one as likely to be past the step as not."""
        return min(
            self._working[1:-1],
            key=lambda position: abs(sum(self._weights[: position + 1]) - 0.5),
            default=None,
        )

    def skip(self, position: int) -> None:
        self._working.remove(position)

    def observe(self, position: int, logs: Sequence[float]) -> None:
        """Updates the belief with one log ratio for each pair: the commit's figure over the good end's."""
        log_odds = sum(self._log_density(log - self._step_log) - self._log_density(log) for log in logs)
        limit = math.log(_MAX_ODDS)
        self.weigh(1, position, math.exp(max(-limit, min(log_odds, limit))))

    def weigh(self, first: int, last: int, odds: float) -> None:
        """Multiplies by `odds` the odds that the step lies from `first` to `last`, inclusive."""
        weights = [weight * (odds if first <= at <= last else 1) for at, weight in enumerate(self._weights)]
        total = sum(weights)
        self._weights = [weight / total for weight in weights]

    def _log_density(self, error: float) -> float:
        return (
            -(_NOISE_DEGREES_OF_FREEDOM + 1)
            / 2
            * math.log1p((error / self._noise_log) ** 2 / _NOISE_DEGREES_OF_FREEDOM)
        )
