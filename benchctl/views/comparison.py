"""A comparison, as a table and as JSON."""

import math
from collections import Counter
from typing import Any

from benchctl.analysis.comparison import Comparison, Outcome
from benchctl.analysis.summary import Summary
from benchctl.records import Case
from benchctl.views import units
from benchctl.views.table import Column, Table, label, reasons_with_cases

_VERDICT_STYLES = {"failed": "bold red", "slower": "red", "faster": "green", "unclear": "yellow", "same": ""}


def comparison_table(comparison: Comparison, name_a: str, name_b: str) -> Table:
    outcomes, metric = sorted(comparison.outcomes, key=_importance), comparison.metric
    shared = [_shared_case(comparison, outcome) for outcome in outcomes]
    labels = label([(case.suite, case.params) for case in shared])
    estimates = [outcome.estimate for outcome in outcomes]
    columns = [
        *labels.columns,
        Column("A", [units.figure(outcome.a.value(metric), metric) for outcome in outcomes], True),
        Column("B", [units.figure(outcome.b.value(metric), metric) for outcome in outcomes], True),
        Column("B/A", [units.ratio(estimate.ratio) for estimate in estimates], True),
        Column("95% interval", [units.interval(estimate.interval) for estimate in estimates], True),
        Column("verdict", [outcome.verdict for outcome in outcomes], styles=_VERDICT_STYLES),
    ]
    reasons = [f"{outcome.verdict}: {outcome.reason}" if outcome.reason else None for outcome in outcomes]
    above = [labels.title, f"A is {name_a}, B is {name_b}; {_what_is_compared(comparison)}"]
    return Table(
        above=[line for line in (*above, _pairing_note(comparison)) if line],
        columns=columns,
        below=[
            headline(comparison),
            *reasons_with_cases(labels, reasons),
            *(f"only in A: {_name_and_fate(summary)}" for summary in comparison.only_a),
            *(f"only in B: {_name_and_fate(summary)}" for summary in comparison.only_b),
        ],
    )


def headline(comparison: Comparison) -> str:
    counts: Counter[str] = Counter(outcome.verdict for outcome in comparison.outcomes)
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in _VERDICT_STYLES if verdict in counts)
    has_mean = comparison.geomean and len(comparison.outcomes) > 1
    mean = f"; geometric mean {units.ratio(comparison.geomean)}" if has_mean else ""
    return f"{tally} at a threshold of {100 * comparison.threshold:g}%{mean}"


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    note = _pairing_note(comparison)
    return {
        "metric": comparison.metric,
        "threshold": comparison.threshold,
        "cases": [_outcome_json(comparison, outcome) for outcome in comparison.outcomes],
        "only_a": [summary.case.name for summary in comparison.only_a],
        "only_b": [summary.case.name for summary in comparison.only_b],
        "geomean": comparison.geomean,
        "warnings": [*([note] if note else []), *comparison.warnings],
    }


def _outcome_json(comparison: Comparison, outcome: Outcome) -> dict[str, Any]:
    return {
        "name": outcome.b.case.name,
        "params": dict(outcome.b.case.params),
        "a": outcome.a.value(comparison.metric),
        "b": outcome.b.value(comparison.metric),
        "ratio": outcome.estimate.ratio,
        "interval": outcome.estimate.interval,
        "verdict": outcome.verdict,
        "reason": outcome.reason,
    }


def _importance(outcome: Outcome) -> tuple[int, float]:
    return list(_VERDICT_STYLES).index(outcome.verdict), -abs(math.log(outcome.estimate.ratio or 1))


def _shared_case(comparison: Comparison, outcome: Outcome) -> Case:
    """Without the axes on which each side has one value of its own, which the pairing note states."""
    stated = {axis for axis, values in comparison.across.items() if not any(", " in text for text in values)}
    case = outcome.b.case
    return Case(case.suite, {axis: value for axis, value in case.params.items() if axis not in stated})


def _what_is_compared(comparison: Comparison) -> str:
    if comparison.metric != "seconds":
        return comparison.metric
    timers = dict.fromkeys(side.timer for outcome in comparison.outcomes for side in (outcome.a, outcome.b))
    return f"{' and '.join(filter(None, timers))} time".strip()


def _pairing_note(comparison: Comparison) -> str:
    axes = [f"{axis} ({in_a} in A, {in_b} in B)" for axis, (in_a, in_b) in comparison.across.items()]
    return f"cases are paired across {' and '.join(axes)}" if axes else ""


def _name_and_fate(summary: Summary) -> str:
    return summary.case.name + (f", which failed: {summary.reason}" if summary.status == "failed" else "")
