"""Summarises the trials of one case."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median, median_low
from typing import Any

from benchctl.common.records import LARGEST, Case, Reach, Run, Status, Trial

_BUILT_IN_FIGURES = ("seconds", "wall_seconds", "first_call_seconds", "peak_extra_bytes")
_OTHER_PEAKS = ("first_call_bytes", "later_call_bytes", "growth_bytes")


@dataclass(frozen=True)
class Summary:
    case: Case
    status: Status
    reason: str | None
    good_trials: Sequence[Trial]
    failed_trials: Sequence[Trial] = ()
    skipped_trials: Sequence[Trial] = ()

    def value(self, metric: str) -> float | None:
        """Returns the median over the good trials."""
        known = [figure for figure in self.figures(metric) if figure is not None]
        if not known:
            return None
        return median_low(known) if metric == "peak_extra_bytes" else median(known)

    def process_figures(self, metric: str) -> list[float]:
        """Returns one figure per process.

        Trials that shared a process are not independent, so they count once.
        """
        return self.per_process(self.figures(metric))

    def per_process(self, figures: Sequence[float | None]) -> list[float]:
        """Returns the median within each process. `figures` holds a figure or None for each good trial."""
        if len({trial.process for trial in self.good_trials}) == len(figures):
            return [figure for figure in figures if figure is not None]
        by_process: dict[object, list[float]] = {}
        for position, (trial, figure) in enumerate(zip(self.good_trials, figures, strict=True)):
            if figure is not None:
                by_process.setdefault(trial.process or position, []).append(figure)
        return [median(in_process) for in_process in by_process.values()]

    def spread(self, metric: str) -> float | None:
        """Returns the standard deviation between processes, as a share of their mean."""
        values = self.process_figures(metric)
        if len(values) < 2 or not (mean := fmean(values)):
            return None
        # math.dist is used because statistics.stdev works in fractions, at ten times the cost.
        deviation = math.dist(values, [mean] * len(values)) if min(values) < max(values) else 0
        return deviation / math.sqrt(len(values) - 1) / abs(mean)

    def figures(self, metric: str) -> list[float | None]:
        if metric not in self._figure_cache:
            self._figure_cache[metric] = [metric_value(trial, metric) for trial in self.good_trials]
        return self._figure_cache[metric]

    @cached_property
    def _figure_cache(self) -> dict[str, list[float | None]]:
        return {}

    @property
    def pair_names(self) -> list[str]:
        """Returns the names of the trials' pairs. There are none unless `ab` measured the case."""
        trials = (*self.good_trials, *self.failed_trials, *self.skipped_trials)
        return [trial.pair for trial in trials if trial.pair]

    @property
    def reach(self) -> Reach | None:
        trials = (*self.good_trials, *self.failed_trials, *self.skipped_trials)
        return trials[-1].reach if trials else None

    @property
    def is_unaffected(self) -> bool:
        return self.status == "skipped" and self.reach == Reach("none")

    @property
    def timer(self) -> str | None:
        return "+".join(dict.fromkeys(trial.timer for trial in self.good_trials if trial.timer)) or None

    @property
    def metrics(self) -> Mapping[str, Any]:
        """Returns the metrics of the trial with the median time, so that they all belong to the same call."""
        by_time = sorted(self.good_trials, key=lambda trial: trial.seconds or 0)
        return by_time[(len(by_time) - 1) // 2].metrics if by_time else {}

    def effective_metric(self, metric: str) -> str:
        """Returns the metric that stands for `metric`. A case that tracks a value has no meaningful time."""
        if metric == "seconds" and self.good_trials:
            return self.good_trials[0].metric or metric
        return metric

    @property
    def resolution_bytes(self) -> int:
        return max((trial.peak.resolution_bytes or 0 for trial in self.good_trials if trial.peak), default=0)

    @property
    def peak_reason(self) -> str | None:
        """Returns why `peak_extra_bytes` is unknown, or None if it is known."""
        if not self.good_trials or self.value("peak_extra_bytes") is not None:
            return None
        peak = self.good_trials[0].peak
        return (peak and peak.reason) or "it was not recorded"


def summarise(run: Run) -> list[Summary]:
    return [_summarise_case(case, trials) for case, trials in run.by_case().items()]


def _summarise_case(case: Case, trials: Sequence[Trial]) -> Summary:
    """What was measured in company counts only until the case is measured alone."""
    trials = [trial for trial in trials if not trial.jobs] or trials
    good = [trial for trial in trials if trial.status == "ok"]
    if failed := [trial for trial in trials if trial.status == "failed"]:
        return Summary(case, "failed", failed[0].reason, good, failed)
    if good:
        return Summary(case, "ok", None, good)
    return Summary(case, "skipped", trials[0].reason, good, skipped_trials=trials)


def metric_value(trial: Trial, metric: str) -> float | None:
    if metric == "peak_extra_bytes" or (metric in _OTHER_PEAKS and metric not in trial.metrics):
        return getattr(trial.peak, metric, None)
    value: Any = getattr(trial, metric) if metric in _BUILT_IN_FIGURES else trial.metrics.get(metric)
    # NaN fails the comparison, so it counts as unknown too.
    return value if type(value) in (int, float) and abs(value) < LARGEST else None


def figure_names(summaries: Sequence[Summary]) -> list[str]:
    """Returns the names that `--metric` accepts for these cases."""
    trials = [trial for summary in summaries for trial in summary.good_trials]
    names = dict.fromkeys([*_BUILT_IN_FIGURES, *(name for trial in trials for name in trial.metrics)])
    return [name for name in names if any(metric_value(trial, name) is not None for trial in trials)]
