"""A verdict for each case that two results share."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean
from typing import NamedTuple

from benchctl.analysis import looks
from benchctl.analysis.diagnostics import diagnostics, where
from benchctl.analysis.environment_diff import differences
from benchctl.analysis.gaps import Gap, every_case, gaps_in, ran, ran_on_both
from benchctl.analysis.interleaved import axes_between_partners
from benchctl.analysis.memory import memory_change
from benchctl.analysis.notices import merged
from benchctl.analysis.pairing import Pairing, nothing_in_common, pair_cases
from benchctl.analysis.profiles import profile_notices, profile_of
from benchctl.analysis.summary import Summary, figure_names
from benchctl.analysis.verdicts import Outcome, judge
from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind, Notice
from benchctl.common.records import Case, Metric, Run
from benchctl.spec.criteria import Criteria

_DEFAULT_CRITERIA = Criteria()
# After one of these warnings, times that agree do not show that the code under test is as fast as it was.
_DOUBTS = {
    Kind.NOTHING_IMPORTED.key: "the sides may have run the same code",
    Kind.UNDECLARED_DEPENDENCY.key: "a side used a dependency that only another has",
    Kind.UNREAD_DEPENDENCIES.key: "a change of dependencies was not followed",
    Kind.LAZY.key: "the call returns its work undone",
    Kind.EDITED.key: "the code was edited while it was measured",
    Kind.MIXED_CODE.key: "a side's trials are of more than one version of the code",
}
Pairs = Sequence[tuple[Summary, Summary]]


class Ranking(NamedTuple):
    case: Case
    """The case is the first side's."""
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
    """There is a ranking only where there are more than two sides."""
    gaps: Sequence[Gap] = ()
    """Every case is in exactly one of `outcomes`, `only_a`, `only_b` and `gaps`."""
    own_failures: Collection[str] | None = None
    """These are A's, as `Run.own_failures` explains them."""

    @property
    def is_empty(self) -> bool:
        """A comparison is empty if no case has a figure on both sides, or is unaffected."""
        measured = [outcome for outcome in self.outcomes if outcome.verdict != "unaffected"]
        has_no_figure = all("failed" in (o.a.status, o.b.status) or None in o.values for o in measured)
        return has_no_figure and len(measured) == len(self.outcomes)

    @property
    def removed_benchmarks(self) -> list[str]:
        """A's own files have these, but they never ran, since all sides have the working tree's harness."""
        return [name for n in self.notices if Kind.BENCHMARKS_REMOVED.matches(n) for name in n.cases]

    @property
    def geomean(self) -> float | None:
        ratios = [outcome.estimate.ratio for outcome in self.outcomes if outcome.estimate.ratio]
        return geometric_mean(ratios) if ratios else None


def compare(a: Run, b: Run, criteria: Criteria = _DEFAULT_CRITERIA, family: float = 1) -> Comparison:
    """`family` such comparisons share one chance of a false alarm."""
    side_a, side_b = every_case(a), every_case(b)
    across = dict.fromkeys([*criteria.ignore, *(axes_between_partners(side_a, side_b) or _own_suite(b))])
    try:
        pairing = pair_cases(side_a, side_b, list(across))
    except UsageError:
        if not a.shard:  # The cases that pair may all be in other shards.
            raise
        pairing = Pairing(pairs=[], only_a=side_a, only_b=side_b, across={}, notices=[])
    pairs = [pair for pair in pairing.pairs if ran_on_both(*pair)]
    gaps = list(gaps_in(pairing))
    # A case that one side alone has skipped is something to report, and for a gate to judge.
    is_worth_reporting = a.own_failures is not None or any(gap.a and ran([gap.a, gap.b]) for gap in gaps)
    if not (pairs or is_worth_reporting or a.shard):
        raise nothing_in_common(side_a, side_b)
    metric = criteria.named_metric()
    require_metric(pairs, metric.name)

    outcomes = judge(pairs, metric, criteria.threshold_of, family)
    notices = [
        *a.notices,
        *b.notices,
        *pairing.notices,
        *_notices_from_checks(outcomes, criteria.check_outputs),
        *_notices_on_circumstances(a, b, pairs, outcomes, metric),
    ]
    doubts = [notice for notice in notices if casts_doubt(notice)]
    outcomes = [_unclear_if_doubted(outcome, doubts) for outcome in outcomes]
    if not (a.complete and b.complete):
        outcomes = list(map(_unclear_if_interrupted, outcomes))
    outcomes = [_unclear_if_unconfirmed(_unclear_if_unverified(outcome)) for outcome in outcomes]
    if criteria.check_outputs:
        outcomes = list(map(_failed_if_different, outcomes))
    if criteria.memory_threshold is not None:
        is_measured = any(None not in (x.value("memory_bytes"), y.value("memory_bytes")) for x, y in pairs)
        require_metric(pairs, "memory_bytes" if is_measured else "peak_extra_bytes")
        outcomes = [_with_memory(outcome, criteria.memory_threshold) for outcome in outcomes]
    if a.profiles:
        outcomes = [replace(o, profile=profile_of(o.a, o.b, a, b)) for o in outcomes]
        judged = (outcome for outcome in outcomes if outcome.verdict != "failed")
        notices += [notice for o in judged for notice in profile_notices(o.a, o.b, a, b, o.profile)]

    return Comparison(
        metric=metric,
        threshold=criteria.threshold,
        outcomes=outcomes,
        only_a=ran(pairing.only_a),
        only_b=ran(pairing.only_b),
        across=pairing.across,
        notices=merged(notices),
        memory_threshold=criteria.memory_threshold,
        gaps=gaps,
        own_failures=a.own_failures,
    )


def casts_doubt(notice: Notice) -> bool:
    return notice.kind in _DOUBTS


def _own_suite(b: Run) -> list[str]:
    """A side of `ab`'s that could not be loaded has no pairs to show that its function's name differs."""
    has_no_pairs = all(trial.status == "failed" and not trial.pair for trial in b.trials)
    return ["suite"] if has_no_pairs and "suite" in b.experiment.get("varied_axes", ()) else []


def _unclear_if_doubted(outcome: Outcome, doubts: Sequence[Notice]) -> Outcome:
    if outcome.verdict != "same" and not (outcome.awaits_long_life and outcome.statistic != "long_lived"):
        return outcome
    for doubt in doubts:
        if not doubt.cases or {outcome.a.case.name, outcome.b.case.name}.intersection(doubt.cases):
            return replace(outcome, verdict="unclear", reason=f"the times agree, but {_DOUBTS[doubt.kind]}")
    return outcome


def require_metric(pairs: Pairs, metric: str) -> None:
    measured = [(a, b) for a, b in pairs if a.good_trials and b.good_trials]
    if measured and all(None in (a.value(metric), b.value(metric)) for a, b in measured):
        in_a, in_b = (", ".join(figure_names(side)) for side in zip(*measured, strict=True))
        raise UsageError(f"no case has the metric {metric!r} on both sides; A has {in_a}; B has {in_b}")


def _unclear_if_interrupted(outcome: Outcome) -> Outcome:
    """`ab` goes on measuring a case until it is sure that it is not slower, so only `slower` holds sooner."""
    if outcome.verdict not in ("same", "faster") or not outcome.pair_count:
        return outcome
    has_stopped_early = (outcome.b.good_trials[-1].alpha_share or 1) < looks.END_SHARE
    reason = "ab was interrupted before it had finished this case"
    return outcome if has_stopped_early else replace(outcome, verdict="unclear", reason=reason)


def _unclear_if_unverified(outcome: Outcome) -> Outcome:
    if outcome.verdict not in ("same", "faster") or not outcome.is_unverified:
        return outcome
    return replace(outcome, verdict="unclear", reason=outcome.outputs[1])


def _unclear_if_unconfirmed(outcome: Outcome) -> Outcome:
    if outcome.verdict not in ("slower", "faster") or not outcome.b.good_trials[-1].jobs:
        return outcome
    reason = f"it was {outcome.verdict} beside other jobs, and has not been measured alone"
    return replace(outcome, verdict="unclear", reason=reason, is_unconfirmed=outcome.verdict == "slower")


def _with_memory(outcome: Outcome, threshold: float) -> Outcome:
    a, b = outcome.a, outcome.b
    return replace(outcome, memory=memory_change(a, b, threshold) if a.status == b.status == "ok" else None)


def _failed_if_different(outcome: Outcome) -> Outcome:
    outputs, reason = outcome.outputs
    is_wrong = outputs == "different" and outcome.verdict != "failed"
    return replace(outcome, verdict="failed", reason=f"the outputs differ: {reason}") if is_wrong else outcome


def _notices_from_checks(outcomes: Sequence[Outcome], checks_outputs: bool) -> Iterator[Notice]:
    """Yields what `ab`'s checks of outputs and interference found: each kind once, with its first details."""
    affected: dict[Kind, list[Summary]] = {}
    details: dict[Kind, dict[str, object]] = {}
    for outcome in (outcome for outcome in outcomes if outcome.verdict != "failed"):
        for kind, values in _findings_of_checks(outcome, checks_outputs):
            affected.setdefault(kind, []).append(outcome.b)
            details.setdefault(kind, values)
    for kind, summaries in affected.items():
        place = where(summaries, [outcome.b for outcome in outcomes])
        yield kind([summary.case.name for summary in summaries], where=place, **details[kind])


def _findings_of_checks(outcome: Outcome, checks_outputs: bool) -> Iterator[tuple[Kind, dict[str, object]]]:
    outputs, reason = outcome.outputs
    if checks_outputs and outputs == "unknown":
        yield Kind.OUTPUTS_UNKNOWN, {"reason": reason}
    if not checks_outputs and outputs == "different":
        yield Kind.OUTPUTS_DIFFER, {"reason": reason}
    for side, summary in (("A", outcome.a), ("B", outcome.b)):
        turns = summary.good_trials[-1].turns if outcome.turns else None
        if turns and turns.failure:
            yield Kind.TURNS_FAIL, {"side": side, "failure": turns.failure.partition("\n")[0]}
            return
        if turns and turns.alone_s:
            yield Kind.TURNS_CHANGE_TIME, {"side": side, "ratio": (turns.in_turns_s or 0) / turns.alone_s}
            return


def _notices_on_circumstances(
    a: Run, b: Run, pairs: Pairs, outcomes: Sequence[Outcome], metric: Metric
) -> Iterator[Notice]:
    yield from differences(a, b, pairs)
    in_a, in_b = diagnostics(a, [pair[0] for pair in pairs]), diagnostics(b, [pair[1] for pair in pairs])
    # A warning that both sides have is given once. Their cases' names differ where the targets do.
    shared = {notice.message for notice in in_a} & {notice.message for notice in in_b}
    yield from (notice.of("A") for notice in in_a if notice.message not in shared)
    yield from (notice if notice.message in shared else notice.of("B") for notice in in_b)
    changes = [outcome for outcome in outcomes if outcome.verdict in ("slower", "faster")]
    if metric.unit != "B" and any(not (o.drift or o.pair_count or o.turns) for o in changes):
        yield Kind.NO_PROBES()
    if outcomes and all(outcome.verdict == "failed" for outcome in outcomes):
        yield Kind.ALL_FAILED()
