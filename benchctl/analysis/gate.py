"""Whether a comparison passes the gate."""

from collections.abc import Iterator

from benchctl.analysis.comparison import Comparison
from benchctl.analysis.memory import PARTS
from benchctl.spec.criteria import Criteria


def gate_failures(comparison: Comparison, criteria: Criteria) -> list[str]:
    """Returns each reason why the gate fails, and so nothing if it passes."""
    is_gated = criteria.fail_on_regression or criteria.strict
    failures = list(_verdict_failures(comparison, criteria.strict)) if is_gated else []
    return [*failures, *_memory_failures(comparison, criteria.strict)]


def _verdict_failures(comparison: Comparison, is_strict: bool) -> Iterator[str]:
    for outcome in comparison.outcomes:
        name = outcome.b.case.name
        if outcome.verdict == "slower" or (is_strict and outcome.verdict == "unclear"):
            yield f"{name} is {outcome.verdict}"
        elif outcome.b.status == "failed" and outcome.a.status != "failed":
            yield f"{name} fails only in B"
        elif outcome.verdict == "failed" and outcome.a.status != "failed":
            yield f"the outputs of {name} differ"
    yield from (f"{only.case.name} fails only in B" for only in comparison.only_b if only.status == "failed")
    if is_strict:
        yield from (f"{only.case.name} is missing or skipped in B" for only in comparison.only_a)


def _memory_failures(comparison: Comparison, is_strict: bool) -> Iterator[str]:
    for outcome in comparison.outcomes:
        change = outcome.memory
        if change and (change.verdict == "larger" or (is_strict and change.verdict == "unclear")):
            yield f"the peak memory of {outcome.b.case.name} is {change.verdict}, by {PARTS[change.decisive]}"
