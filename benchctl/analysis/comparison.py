"""A verdict for each case that two results share, and whether the gate passes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean
from typing import Literal, NamedTuple

from benchctl.analysis.diagnostics import diagnostics, where
from benchctl.analysis.environment_diff import differences
from benchctl.analysis.interleaved import axes_between_partners
from benchctl.analysis.memory import PARTS, memory_change
from benchctl.analysis.pairing import nothing_in_common, pair_cases
from benchctl.analysis.profiles import profile_of
from benchctl.analysis.summary import Summary, figure_names, summarise
from benchctl.analysis.verdicts import Outcome, judge
from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind, Notice
from benchctl.common.records import Case, Metric, Run

DEFAULT_THRESHOLD = 0.02
_NOT_SHOWN = "the times agree, but the sides may have run the same code"

Pairs = Sequence[tuple[Summary, Summary]]


class Ranking(NamedTuple):
    case: Case
    """The first side's."""
    best: Sequence[str]


@dataclass(frozen=True)
class Comparison:
    metric: Metric
    threshold: float
    outcomes: Sequence[Outcome]
    only_a: Sequence[Summary]
    only_b: Sequence[Summary]
    across: dict[str, tuple[str, str]]
    notices: Sequence[Notice]
    memory_threshold: float | None
    ranking: Sequence[Ranking] = ()
    """Only where there are more than two sides."""

    @property
    def is_empty(self) -> bool:
        """Whether no case had a figure on both sides."""
        return all("failed" in (o.a.status, o.b.status) or None in o.values for o in self.outcomes)

    @property
    def geomean(self) -> float | None:
        ratios = [outcome.estimate.ratio for outcome in self.outcomes if outcome.estimate.ratio]
        return geometric_mean(ratios) if ratios else None


def compare(
    a: Run,
    b: Run,
    metric: str = "seconds",
    threshold: float = DEFAULT_THRESHOLD,
    ignore: Collection[str] = (),
    memory_threshold: float | None = None,
    better: Literal["lower", "higher"] | None = None,
    checks_outputs: bool = False,
    family: int = 1,
) -> Comparison:
    side_a, side_b = summarise(a), summarise(b)
    pairing = pair_cases(side_a, side_b, [*dict.fromkeys([*ignore, *axes_between_partners(side_a, side_b)])])
    pairs = [pair for pair in pairing.pairs if _is_comparable(*pair)]
    if not pairs:
        raise nothing_in_common(side_a, side_b)
    _require_metric(pairs, metric)
    measure = replace(Metric.named(metric), better=better) if better else Metric.named(metric)
    doubts = [Kind.CAVEAT(text=run.environment["doubt"]) for run in (a, b) if run.environment.get("doubt")]
    outcomes = judge(pairs, measure, threshold, family)
    notices = [
        *doubts,
        *pairing.notices,
        *_of_partners(outcomes, checks_outputs),
        *_notices(a, b, pairs, outcomes, metric),
    ]
    if doubts:
        outcomes = [
            replace(o, verdict="unclear", reason=_NOT_SHOWN) if o.verdict == "same" else o for o in outcomes
        ]
    if checks_outputs:
        outcomes = list(map(_failed_if_different, outcomes))
    if memory_threshold is not None:
        has_own = any(None not in (x.value("memory_bytes"), y.value("memory_bytes")) for x, y in pairs)
        _require_metric(pairs, "memory_bytes" if has_own else "peak_extra_bytes")
        outcomes = [_with_memory(outcome, memory_threshold) for outcome in outcomes]
    if a.profiles:
        outcomes = [replace(o, profile=profile_of(o.a, o.b, a, b)) for o in outcomes]
    left_over = [pair for pair in pairing.pairs if not _is_comparable(*pair)]
    return Comparison(
        metric=measure,
        threshold=threshold,
        outcomes=outcomes,
        only_a=_not_skipped([*pairing.only_a, *(summary for summary, _ in left_over)]),
        only_b=_not_skipped([*pairing.only_b, *(summary for _, summary in left_over)]),
        across=pairing.across,
        notices=list(dict.fromkeys(notices)),
        memory_threshold=memory_threshold,
    )


def gate_failures(comparison: Comparison, strict: bool) -> list[str]:
    """Each reason why the gate on the compared metric fails. None means that it passes."""
    failures = []
    for outcome in comparison.outcomes:
        if outcome.verdict == "slower" or (strict and outcome.verdict == "unclear"):
            failures.append(f"{outcome.b.case.name} is {outcome.verdict}")
        elif outcome.b.status == "failed" and outcome.a.status != "failed":
            failures.append(f"{outcome.b.case.name} fails only in B")
        elif outcome.verdict == "failed" and outcome.a.status != "failed":
            failures.append(f"the outputs of {outcome.b.case.name} differ")
    failures += [f"{only.case.name} fails only in B" for only in comparison.only_b if only.status == "failed"]
    if strict:
        failures += [f"{only.case.name} is missing or skipped in B" for only in comparison.only_a]
    return failures


def memory_gate_failures(comparison: Comparison, strict: bool) -> list[str]:
    return [
        f"the peak memory of {outcome.b.case.name} is {change.verdict}, by {PARTS[change.decisive]}"
        for outcome in comparison.outcomes
        if (change := outcome.memory) and change.verdict in ("larger", *["unclear"] * strict)
    ]


def _is_comparable(a: Summary, b: Summary) -> bool:
    return "skipped" not in (a.status, b.status)


def _not_skipped(summaries: Sequence[Summary]) -> list[Summary]:
    return [summary for summary in summaries if summary.status != "skipped"]


def _require_metric(pairs: Pairs, metric: str) -> None:
    measured = [(a, b) for a, b in pairs if a.good_trials and b.good_trials]
    if measured and all(None in (a.value(metric), b.value(metric)) for a, b in measured):
        in_a, in_b = (", ".join(figure_names(side)) for side in zip(*measured, strict=True))
        raise UsageError(f"no case has the metric {metric!r} on both sides; A has {in_a}; B has {in_b}")


def _with_memory(outcome: Outcome, threshold: float) -> Outcome:
    a, b = outcome.a, outcome.b
    return replace(outcome, memory=memory_change(a, b, threshold) if a.status == b.status == "ok" else None)


def _failed_if_different(outcome: Outcome) -> Outcome:
    outputs, reason = outcome.outputs
    is_wrong = outputs == "different" and outcome.verdict != "failed"
    return replace(outcome, verdict="failed", reason=f"the outputs differ: {reason}") if is_wrong else outcome


def _of_partners(outcomes: Sequence[Outcome], checks_outputs: bool) -> Iterator[Notice]:
    """What `ab` found when it rehearsed the cases. Each kind is said once, with its first case's details."""
    affected: dict[Kind, list[tuple[Summary, dict[str, object]]]] = {}
    for outcome in (outcome for outcome in outcomes if outcome.verdict != "failed"):
        outputs, reason = outcome.outputs
        if outputs == ("unknown" if checks_outputs else "different"):
            kind = Kind.OUTPUTS_UNKNOWN if checks_outputs else Kind.OUTPUTS_DIFFER
            affected.setdefault(kind, []).append((outcome.b, {"reason": reason}))
        for side, summary in (("A", outcome.a), ("B", outcome.b)):
            turns = summary.good_trials[-1].turns if outcome.turns else None
            if turns and (turns.failure or turns.alone_s):
                ratio, failure = (
                    (turns.in_turns_s or 0) / (turns.alone_s or 1),
                    (turns.failure or "").partition("\n")[0],
                )
                kind = Kind.TURNS_FAIL if failure else Kind.TURNS_CHANGE_TIME
                affected.setdefault(kind, []).append(
                    (outcome.b, {"side": side, "ratio": ratio, "failure": failure})
                )
                break
    for kind, found in affected.items():
        cases = [summary for summary, _ in found]
        names = [summary.case.name for summary in cases]
        yield kind(names, where=where(cases, [o.b for o in outcomes]), **found[0][1])


def _notices(a: Run, b: Run, pairs: Pairs, outcomes: Sequence[Outcome], metric: str) -> Iterator[Notice]:
    yield from (*a.notices, *b.notices, *differences(a, b, pairs))
    in_a, in_b = diagnostics(a, [pair[0] for pair in pairs]), diagnostics(b, [pair[1] for pair in pairs])
    yield from (text if text in in_b else text.of("A") for text in in_a)
    yield from (text.of("B") for text in in_b if text not in in_a)
    changes = [outcome for outcome in outcomes if outcome.verdict in ("slower", "faster")]
    if Metric.named(metric).unit != "B" and any(
        not (found.drift or found.pair_count or found.turns) for found in changes
    ):
        yield Kind.NO_PROBES()
    if all(outcome.verdict == "failed" for outcome in outcomes):
        yield Kind.ALL_FAILED()
