"""What is known of one case after comparing its two sides."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from benchctl.analysis import interleaved
from benchctl.analysis.drift import Drift
from benchctl.analysis.interval import Estimate
from benchctl.analysis.memory import MemoryChange
from benchctl.analysis.profiles import Profile
from benchctl.analysis.summary import Summary
from benchctl.common.records import Metric, OutputError, Trial

Verdict = Literal["slower", "faster", "same", "unclear", "failed", "unaffected"]
Statistic = Literal["typical", "mean", "floor", "first_call", "long_lived", "elapsed"]


@dataclass(frozen=True)
class Outcome:
    a: Summary
    b: Summary
    metric: str
    values: tuple[float | None, float | None]
    estimate: Estimate
    verdict: Verdict = "unclear"
    reason: str | None = None
    """The reason says why the verdict is `unclear` or `failed`, or why it rests on another statistic."""
    statistic: Statistic = "typical"
    pair_count: int = 0
    """This counts the interleaved pairs of processes. It is zero if the sides were measured apart."""
    drift: Drift | None = None
    memory: MemoryChange | None = None
    profile: Profile | None = None
    side: str | None = None
    """This is the label of B, where there are more than two sides."""
    threshold: float = 0
    """The verdict went by this threshold, which may be the case's own."""
    awaits_long_life: bool = False
    """Only what a long-lived process shows, or has yet to show, keeps this case from being `same`."""
    is_too_busy: bool = False
    """Only the machine's load keeps this case from being `same`, so more time would not settle it."""
    is_unconfirmed: bool = False
    """The case was slower in company, and has yet to be measured alone."""

    @property
    def is_judged(self) -> bool:
        """A ratio without an interval has not been tested, so it is no judgement."""
        return self.verdict != "failed" and (self.verdict != "unclear" or self.estimate.interval is not None)

    def slowdown(self, metric: Metric) -> float:
        """Returns by what factor B is worse at the best estimate, which is 1 where that is unknown."""
        (a, b), ratio = self.values, self.estimate.ratio
        if a is None or b is None or min(a, b) < 0 or self.is_below_resolution:
            return 1
        is_lower_better = metric.better == "lower"
        if ratio:
            return ratio if is_lower_better else 1 / ratio
        # A time of zero only says that it was too short for the clock, but a count of zero is exact.
        if Metric.named(self.metric).unit == "s" or a == b:
            return 1
        base, other = (a, b) if is_lower_better else (b, a)
        return other / base if base else math.inf

    @property
    def is_below_resolution(self) -> bool:
        if self.metric != "peak_extra_bytes":
            return False
        return max(value or 0 for value in self.values) < max(
            self.a.resolution_bytes, self.b.resolution_bytes
        )

    @property
    def outputs(self) -> tuple[str, str | None]:
        """Returns whether the sides computed the same, and if not, how they differ or why that is unknown."""
        if not (trial := self._checked_trial):
            return "unknown", "only ab compares them, where both sides run"
        return str(trial.outputs), trial.outputs_reason

    @property
    def error(self) -> OutputError | None:
        return self._checked_trial.error if self._checked_trial else None

    @property
    def checked_calls(self) -> int | None:
        """This is None unless benchctl made the inputs."""
        return self._checked_trial.checked_calls if self._checked_trial else None

    @property
    def is_unverified(self) -> bool:
        return self.checked_calls is not None and self.outputs[0] == "unknown"

    @cached_property
    def _checked_trial(self) -> Trial | None:
        """A later trial knows all that the earlier ones did. The sides may come in either order."""
        if set(self.a.pair_names).isdisjoint(self.b.pair_names):
            return None
        trials = (
            trial for side in (self.b, self.a) for trial in (*side.failed_trials, *side.good_trials[::-1])
        )
        return next((trial for trial in trials if trial.outputs), None)

    @property
    def turns(self) -> str | None:
        return next((a.turns.length for a, _ in reversed(self._partners) if a.turns), None)

    @property
    def timed_calls(self) -> int | None:
        """Returns how many calls the longest-lived pair timed. A rarer cost may not have been seen."""
        # A few pairs are enough, and the samples of the rest may have to be read from disk.
        pairs = sorted(self._partners, key=lambda pair: not pair[0].long_lived)[:9]
        return max((min(len(t.samples) * (t.batch or 1) for t in pair) for pair in pairs), default=None)

    @cached_property
    def _partners(self) -> Sequence[tuple[Trial, Trial]]:
        return interleaved.all_partners(self.a, self.b)
