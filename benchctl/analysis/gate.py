"""Whether a comparison passes the gate. It passes a case only if that was compared, or cannot have been."""

import re
from collections.abc import Iterator

from benchctl.analysis.comparison import Comparison
from benchctl.analysis.gaps import Gap, is_own_fault
from benchctl.analysis.memory import PARTS
from benchctl.analysis.verdicts import Outcome, has_mixed_clocks
from benchctl.common.records import NAME_AXIS
from benchctl.spec.criteria import Criteria

# Noise seldom doubles an estimate, so a case that looks this much worse fails even without a verdict.
_TOO_SLOW_TO_DOUBT = 2.0
_BY_OTHER_FILES = "by benchmark files that differ from that revision's own"


def is_gated(criteria: Criteria) -> bool:
    return criteria.fail_on_regression or criteria.strict


def gate_failures(comparison: Comparison, criteria: Criteria) -> list[str]:
    """Returns each reason why the gate fails, and so nothing if it passes."""
    failures = list(_case_failures(comparison, criteria.strict)) if is_gated(criteria) else []
    return list(dict.fromkeys([*failures, *_memory_failures(comparison, criteria.strict)]))


def has_no_answer(comparison: Comparison, criteria: Criteria) -> bool:
    """A ratio without an interval is worth showing, but a gate cannot pass on nothing more than that."""
    outcomes = comparison.outcomes
    if any(outcome.verdict == "unclear" for outcome in outcomes):  # Unaffected cases do not answer for those.
        outcomes = [outcome for outcome in outcomes if outcome.verdict != "unaffected"]
    return comparison.is_empty or (is_gated(criteria) and not any(o.is_judged for o in outcomes))


def _case_failures(comparison: Comparison, is_strict: bool) -> Iterator[str]:
    for outcome in comparison.outcomes:
        if fault := _fault_of_outcome(outcome, comparison, is_strict):
            yield fault
    for gap in comparison.gaps:
        if fault := _fault_of_gap(gap, comparison):
            yield fault
    yield from (f"{only.case.name} fails only in B" for only in comparison.only_b if only.status == "failed")
    yield from (f"{name} is skipped only in B" for name in _in_skipped_groups(comparison))
    if is_strict:
        yield from (f"{only.case.name} is missing in B" for only in comparison.only_a)
        yield from (f"{name} is missing in B" for name in comparison.removed_benchmarks)


def _in_skipped_groups(comparison: Comparison) -> Iterator[str]:
    """Go names a skipped benchmark without its sub-benchmarks, and without the number of its threads."""
    skipped = (gap.case.params.get(NAME_AXIS) for gap in comparison.gaps if not gap.a)
    groups = [re.escape(re.sub(r"-\d+$", "", str(name))) for name in skipped if name]
    for only in comparison.only_a:
        if any(re.match(rf"{group}(/|-\d+$)", str(only.case.params.get(NAME_AXIS))) for group in groups):
            yield only.case.name


def _fault_of_outcome(outcome: Outcome, comparison: Comparison, is_strict: bool) -> str | None:
    name = outcome.b.case.name
    if outcome.a.status == "failed":
        is_excused = is_own_fault(outcome.a.case, comparison.own_failures)
        return None if is_excused else f"{name} could not be compared: it fails in A, {_BY_OTHER_FILES}"
    if outcome.verdict == "failed":
        is_wrong = outcome.outputs[0] == "different"
        return f"the outputs of {name} differ" if is_wrong else f"{name} fails only in B"
    if outcome.verdict == "slower" or (is_strict and outcome.verdict == "unclear"):
        return f"{name} is {outcome.verdict}"
    if outcome.verdict != "unclear":
        return None
    is_lost_in_b = outcome.values[0] is not None and outcome.values[1] is None
    if (
        is_lost_in_b
        or outcome.is_unverified
        or outcome.is_unconfirmed
        or (outcome.metric == "seconds" and has_mixed_clocks(outcome))
    ):
        return f"{name} could not be compared: {outcome.reason}"
    if outcome.slowdown(comparison.metric) >= _TOO_SLOW_TO_DOUBT:
        return f"{name} is unclear, and its best estimate is twice as slow or more"
    return None


def _fault_of_gap(gap: Gap, comparison: Comparison) -> str | None:
    name = gap.case.name
    if not (gap.a and gap.b):
        return None
    if gap.kind == "skipped in B":
        return f"{name} is skipped only in B"
    if gap.kind in ("not measured", "not paired"):
        return f"{name} could not be compared: {gap.reason}"
    if gap.b.status == "failed":
        return f"{name} fails only in B"
    if not is_own_fault(gap.a.case, comparison.own_failures):
        return f"{name} could not be compared: it is skipped in A, {_BY_OTHER_FILES}"
    return None


def _memory_failures(comparison: Comparison, is_strict: bool) -> Iterator[str]:
    for outcome in comparison.outcomes:
        change = outcome.memory
        if change and (change.verdict == "larger" or (is_strict and change.verdict == "unclear")):
            yield f"the peak memory of {outcome.b.case.name} is {change.verdict}, by {PARTS[change.decisive]}"
