"""A verdict for each case that two results share, and whether the gate passes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Literal

from benchctl.analysis.circumstances import differences
from benchctl.analysis.estimate import Estimate, estimate_ratio, significant
from benchctl.analysis.pairing import nothing_in_common, pair_cases
from benchctl.analysis.summary import Summary, figure_names, summarise
from benchctl.errors import UsageError
from benchctl.records import Run

Verdict = Literal["slower", "faster", "same", "unclear", "failed"]


@dataclass(frozen=True)
class Outcome:
    a: Summary
    b: Summary
    estimate: Estimate
    verdict: Verdict
    reason: str | None = None
    """Why the verdict is `unclear` or `failed`."""


@dataclass(frozen=True)
class Comparison:
    metric: str
    threshold: float
    outcomes: Sequence[Outcome]
    only_a: Sequence[Summary]
    only_b: Sequence[Summary]
    across: dict[str, tuple[str, str]]
    warnings: Sequence[str]

    @property
    def geomean(self) -> float | None:
        ratios = [outcome.estimate.ratio for outcome in self.outcomes if outcome.estimate.ratio]
        return geometric_mean(ratios) if ratios else None


def compare(
    a: Run, b: Run, metric: str = "seconds", threshold: float = 0.02, ignore: Collection[str] = ()
) -> Comparison:
    side_a, side_b = summarise(a), summarise(b)
    pairing = pair_cases(side_a, side_b, ignore)
    pairs = [pair for pair in pairing.pairs if _is_comparable(*pair)]
    if not pairs:
        raise nothing_in_common(side_a, side_b)
    _require_metric(pairs, metric)
    left_over = [pair for pair in pairing.pairs if not _is_comparable(*pair)]
    return Comparison(
        metric=metric,
        threshold=threshold,
        outcomes=_judge(pairs, metric, threshold),
        only_a=_not_skipped([*pairing.only_a, *(summary for summary, _ in left_over)]),
        only_b=_not_skipped([*pairing.only_b, *(summary for _, summary in left_over)]),
        across=pairing.across,
        warnings=[*dict.fromkeys([*a.warnings, *b.warnings]), *differences(a, b, pairs)],
    )


def gate_failures(comparison: Comparison, strict: bool) -> list[str]:
    """Each reason why the gate fails. None means that it passes."""
    failures = []
    for outcome in comparison.outcomes:
        if outcome.verdict == "slower" or (strict and outcome.verdict == "unclear"):
            failures.append(f"{outcome.b.case.name} is {outcome.verdict}")
        elif outcome.b.status == "failed" and outcome.a.status != "failed":
            failures.append(f"{outcome.b.case.name} fails only in B")
    failures += [f"{only.case.name} fails only in B" for only in comparison.only_b if only.status == "failed"]
    if strict:
        failures += [f"{only.case.name} is missing or skipped in B" for only in comparison.only_a]
    return failures


def _is_comparable(a: Summary, b: Summary) -> bool:
    return "skipped" not in (a.status, b.status)


def _not_skipped(summaries: Sequence[Summary]) -> list[Summary]:
    return [summary for summary in summaries if summary.status != "skipped"]


def _require_metric(pairs: Sequence[tuple[Summary, Summary]], metric: str) -> None:
    measured = [(a, b) for a, b in pairs if a.good_trials and b.good_trials]
    if measured and all(None in (a.value(metric), b.value(metric)) for a, b in measured):
        in_a, in_b = (", ".join(figure_names(side)) for side in zip(*measured, strict=True))
        raise UsageError(f"no case has the metric {metric!r} on both sides; A has {in_a}; B has {in_b}")


def _judge(pairs: Sequence[tuple[Summary, Summary]], metric: str, threshold: float) -> list[Outcome]:
    estimates = [Estimate(None) if _failure(a, b) else estimate_ratio(a, b, metric) for a, b in pairs]
    changed = significant([estimate.p_value for estimate in estimates])
    return [
        Outcome(a, b, estimate, "failed", failure)
        if (failure := _failure(a, b))
        else Outcome(a, b, estimate, *_verdict(estimate, is_changed, threshold))
        for (a, b), estimate, is_changed in zip(pairs, estimates, changed, strict=True)
    ]


def _failure(a: Summary, b: Summary) -> str | None:
    failed = [f"in {name}: {side.reason}" for name, side in (("A", a), ("B", b)) if side.status == "failed"]
    return "\n".join(failed) or None


def _verdict(estimate: Estimate, is_changed: bool, threshold: float) -> tuple[Verdict, str | None]:
    if estimate.ratio is None or estimate.interval is None:
        return "unclear", estimate.lacking
    # Reciprocal limits, so that swapping the sides only swaps slower and faster.
    lower_limit, upper_limit = 1 / (1 + threshold), 1 + threshold
    low, high = estimate.interval
    if is_changed and not lower_limit <= estimate.ratio <= upper_limit:
        return ("slower" if estimate.ratio > 1 else "faster"), None
    if lower_limit <= low and high <= upper_limit:
        return "same", None
    if not is_changed and not low <= 1 <= high:
        return "unclear", "among this many cases, a change of this size can be chance"
    return "unclear", "the processes differ too much among themselves"
