"""Shows a comparison, as a table and as JSON."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from benchctl.analysis.comparison import Comparison
from benchctl.analysis.gaps import Gap, ran
from benchctl.analysis.memory import PARTS, TYPICAL, Change, MemoryChange
from benchctl.analysis.summary import Summary
from benchctl.analysis.verdicts import Outcome, has_mixed_clocks
from benchctl.common.notices import Kind, Notice
from benchctl.common.records import Case, Metric, OutputError, point_key, value_key, value_text
from benchctl.views import units
from benchctl.views.notices import notices_json
from benchctl.views.profile import profile_lines, shift_json
from benchctl.views.reach import reach_notes
from benchctl.views.table import VERDICT_STYLES, Column, Labels, Table, label, reasons_with_cases

# More unpaired cases than this are summed up in one line, so that they do not bury the verdicts.
_MAX_NAMED = 5
_MEMORY_STYLES = {"larger": "red", "smaller": "green", "unclear": "yellow"}


def comparison_table(comparison: Comparison, name_a: str, name_b: str, shows_failures: bool = True) -> Table:
    outcomes = by_importance(comparison)
    shared = [
        _without_side_axes(comparison, (outcome.a if outcome.side else outcome.b).case)
        for outcome in outcomes
    ]
    labels = label([(case.suite, case.params) for case in shared])
    estimates = [outcome.estimate for outcome in outcomes]
    columns = [
        *labels.columns,
        *([Column("side", [str(o.side) for o in outcomes], is_label=True)] if comparison.ranking else []),
        Column("A", [units.figure(outcome.values[0], outcome.metric) for outcome in outcomes], True),
        Column("B", [units.figure(_b_beside_a(outcome), outcome.metric) for outcome in outcomes], True),
        Column("B/A", [units.ratio(estimate.ratio) for estimate in estimates], True),
        Column("95% interval", [units.interval(estimate.interval) for estimate in estimates], True),
        Column("verdict", [outcome.verdict for outcome in outcomes], styles=VERDICT_STYLES),
        *_threshold_columns(comparison, outcomes),
        *_bound_columns(comparison, outcomes),
        *_error_columns(outcomes),
        *_memory_columns(comparison, outcomes),
    ]
    reasons = [_reason_line(outcome, shows_failures) for outcome in outcomes]
    above = [labels.title, f"A is {name_a}, B is {name_b}; {_what_is_compared(comparison)}"]
    if not any(outcome.pair_count for outcome in outcomes):  # The sides of `ab` are named by what differs.
        above += [notice.message for notice in _pairing_notices(comparison)]
    return Table(
        above=list(filter(None, above)),
        columns=columns if outcomes or not comparison.outcomes else [],
        below=[
            *reasons_with_cases(replace(labels, columns=[c for c in columns if c.is_label]), reasons),
            *reach_notes(comparison.outcomes),
            *_verified_note(outcomes),
            *_rare_cost_note(outcomes),
            *_drift_note(outcomes),
            *_unpaired_notes("A", comparison.only_a, shared),
            *_unpaired_notes("B", comparison.only_b, shared),
            *_gap_notes(comparison.gaps),
            *_profile_notes(outcomes, labels),
            headline(comparison),
            *_best_notes(comparison),
        ],
    )


def _reason_line(outcome: Outcome, shows_failures: bool) -> tuple[str, str | None]:
    """Returns the heading and the reason. Among many sides, one side's failure must say whose it is."""
    reason = outcome.reason if shows_failures or outcome.a.status == outcome.b.status == "ok" else None
    if reason and outcome.side and outcome.verdict == "failed" and outcome.a.status == "ok":
        return f"{outcome.side} failed", reason.removeprefix("in B: ")
    return outcome.verdict, reason


def _b_beside_a(outcome: Outcome) -> float | None:
    """Returns A times the ratio. B's median may come from another state of the machine, and contradict it."""
    (a, b), ratio = outcome.values, outcome.estimate.ratio
    return a * ratio if a and ratio else b


def _threshold_columns(comparison: Comparison, outcomes: Sequence[Outcome]) -> list[Column]:
    cells = [f"{100 * outcome.threshold:g}%" for outcome in outcomes]
    return [Column("threshold", cells, True)] if _has_own_thresholds(comparison) else []


def _has_own_thresholds(comparison: Comparison) -> bool:
    return any(outcome.threshold != comparison.threshold for outcome in comparison.outcomes)


def _bound_columns(comparison: Comparison, outcomes: Sequence[Outcome]) -> list[Column]:
    cells = [_bound(outcome, comparison.metric) for outcome in outcomes]
    return [Column("bound", cells, is_optional=True)] if any(cells) else []


def _bound(outcome: Outcome, metric: Metric) -> str:
    """Returns how bad an unclear case can be at worst, which its interval still tells."""
    if outcome.verdict != "unclear" or not outcome.estimate.interval or has_mixed_clocks(outcome):
        return ""
    low, high = outcome.estimate.interval
    worst = high if metric.better == "lower" else 1 / low
    if worst <= 1:
        return "not slower"
    # A bound of ten times or more rules out nothing that a reader would care about.
    return f"at most {units.percent(worst - 1)} slower" if worst < 10 else ""


def _error_columns(outcomes: Sequence[Outcome]) -> list[Column]:
    errors = [outcome.error and outcome.error.relative for outcome in outcomes]
    cells = ["" if error is None else f"{error:.1e}" if error else "0" for error in errors]
    is_verified = any(outcome.checked_calls is not None for outcome in outcomes)
    return [Column("relative error", cells, True, is_optional=True)] if is_verified and any(cells) else []


def _verified_note(outcomes: Sequence[Outcome]) -> list[str]:
    counts = [o.checked_calls for o in outcomes if o.checked_calls and o.outputs[0] == "equal"]
    who = "every side" if len(counts) == len(outcomes) else f"{len(counts)} of {len(outcomes)} candidates"
    return [f"verified: {who} matched A, in at least {min(counts)} checked calls"] if counts else []


def _profile_notes(outcomes: Sequence[Outcome], labels: Labels) -> Iterator[str]:
    """Yields the profile lines. Among several cases, it skips one that is the same and shows no shift."""
    for row, outcome in enumerate(outcomes):
        names = filter(None, [labels.columns and labels.short_name(row), outcome.side])
        if outcome.profile and (outcome.profile.shifts or outcome.verdict != "same" or len(outcomes) == 1):
            yield from profile_lines(outcome.profile, "".join(f" of {name}" for name in names))


def _best_notes(comparison: Comparison) -> list[str]:
    labels = label([("", _without_side_axes(comparison, case).params) for case, _ in comparison.ranking])
    return [
        f"best{f' in {labels.short_name(row)}' if labels.columns else ''}: "
        + (", ".join(best) or "none")
        + (" (too close to tell apart)" if len(best) > 1 else "")
        for row, (_, best) in enumerate(comparison.ranking)
    ]


def _memory_columns(comparison: Comparison, outcomes: Sequence[Outcome]) -> list[Column]:
    if comparison.memory_threshold is None:
        return []
    unknown = MemoryChange({TYPICAL: Change(None, None, "unclear")})
    changes = [outcome.memory or unknown for outcome in outcomes]
    shown = [
        (c.parts[c.decisive], 0 if c.decisive == "growth_bytes" else c.resolution_bytes) for c in changes
    ]
    verdicts = [c.verdict + ("" if c.decisive == TYPICAL else f": {PARTS[c.decisive]}") for c in changes]
    styles = {
        text: _MEMORY_STYLES.get(change.verdict, "") for text, change in zip(verdicts, changes, strict=True)
    }
    return [
        Column("peak A", [units.peak(part.a_bytes, resolution) for part, resolution in shown], True),
        Column("peak B", [units.peak(part.b_bytes, resolution) for part, resolution in shown], True),
        Column("memory", verdicts, styles=styles),
    ]


def _rare_cost_note(outcomes: Sequence[Outcome]) -> list[str]:
    calls = [
        o.timed_calls for o in outcomes if o.verdict == "same" and o.timed_calls and o.metric == "seconds"
    ]
    if not calls:
        return []
    period = "every call" if min(calls) == 1 else f"every {min(calls):,} calls"
    return [f"same: a cost that comes less often than {period} could be missed; raise sampling= to see it"]


def _drift_note(outcomes: Sequence[Outcome]) -> list[str]:
    moves = [outcome.drift.log for outcome in outcomes if outcome.drift and any(outcome.drift.bias)]
    # The probes always move a little, so a move of under 1% is not mentioned.
    if not moves or abs(largest := max(moves, key=abs)) < 0.01:
        return []
    moved = f"{units.percent(math.expm1(abs(largest)))} {'slower' if largest > 0 else 'faster'}"
    return [f"the machine itself ran up to {moved} while B was measured, so the intervals were widened"]


def headline(comparison: Comparison) -> str:
    counts = case_counts(comparison)
    verdicts = ", ".join(f"{count} {name}" for name, count in counts.items() if name in VERDICT_STYLES)
    others = ", ".join(f"{count} {name}" for name, count in counts.items() if name not in VERDICT_STYLES)
    ratio_count = sum(bool(outcome.estimate.ratio) for outcome in comparison.outcomes)
    has_mean = comparison.geomean and ratio_count > 1 and not comparison.ranking
    mean = f"; geometric mean {units.ratio(comparison.geomean)}" if has_mean else ""
    grown = sum(o.memory.verdict == "larger" for o in comparison.outcomes if o.memory)
    memory = f"; peak memory larger in {grown}" if grown else ""
    own = " or a case's own" if _has_own_thresholds(comparison) else ""
    judged = verdicts and f"{verdicts} at a threshold of {100 * comparison.threshold:g}%{own}{mean}{memory}"
    return "; ".join(filter(None, [judged, others]))


def case_counts(comparison: Comparison) -> dict[str, int]:
    """Counts every case once, by its verdict or by why it has none."""
    counts: Counter[str] = Counter(dict.fromkeys(VERDICT_STYLES, 0))
    counts.update(
        "failed in A" if o.a.status == "failed" != o.b.status else o.verdict for o in comparison.outcomes
    )
    counts.update(gap.kind for gap in comparison.gaps)
    counts.update(
        new=len(comparison.only_b), removed=len(comparison.only_a) + len(comparison.removed_benchmarks)
    )
    return {name: count for name, count in counts.items() if count}


def comparison_json(comparison: Comparison, settling: str | None = None) -> dict[str, Any]:
    ranking = [
        {"name": case.name, "params": dict(_without_side_axes(comparison, case).params), "best": best}
        for case, best in comparison.ranking
    ]
    return {
        "metric": comparison.metric.name,
        "better": comparison.metric.better,
        "threshold": comparison.threshold,
        "cases": [_outcome_json(comparison, outcome) for outcome in comparison.outcomes],
        "only_a": [s.case.name for s in ran([*comparison.only_a, *(gap.a for gap in comparison.gaps)])],
        "only_b": [s.case.name for s in ran([*comparison.only_b, *(gap.b for gap in comparison.gaps)])],
        "not_compared": [
            {"name": gap.case.name, "params": dict(gap.case.params), "kind": gap.kind, "reason": gap.reason}
            for gap in comparison.gaps
        ],
        "counts": case_counts(comparison),
        **({"ranking": ranking} if ranking else {}),
        "geomean": comparison.geomean,
        "next": settling,
        **notices_json([*_pairing_notices(comparison), *comparison.notices]),
    }


def _outcome_json(comparison: Comparison, outcome: Outcome) -> dict[str, Any]:
    record: dict[str, Any] = {
        "name": outcome.b.case.name,
        "params": dict(outcome.b.case.params),
        **({"side": outcome.side} if outcome.side else {}),
        "metric": outcome.metric,
        "a": outcome.values[0],
        "b": outcome.values[1],
        "ratio": outcome.estimate.ratio,
        "interval": outcome.estimate.interval,
        "verdict": outcome.verdict,
        "threshold": outcome.threshold,
        "reason": outcome.reason,
        "reach": asdict(outcome.b.reach) if outcome.b.reach else None,
        "statistic": outcome.statistic,
        "pairs": outcome.pair_count,
        "turns": outcome.turns,
        "calls": outcome.timed_calls,
        "outputs": outcome.outputs[0],
        "outputs_reason": outcome.outputs[1],
        "error": asdict(outcome.error or OutputError()),
        "checked_calls": outcome.checked_calls,
        "drift": math.exp(outcome.drift.log) if outcome.drift else None,
    }
    if outcome.profile:
        record["profile"] = list(map(shift_json, outcome.profile.shifts))
        record["native_profile"] = list(map(shift_json, outcome.profile.native_shifts))
    if change := outcome.memory:
        parts = {
            name: {"a": c.a_bytes, "b": c.b_bytes, "ratio": c.ratio, "verdict": c.verdict}
            for name, c in change.parts.items()
        }
        record["memory"] = {**parts.pop(TYPICAL), "verdict": change.verdict, "by": change.decisive, **parts}
    return record


def by_importance(comparison: Comparison) -> list[Outcome]:
    """Returns the rows of the table. Unaffected cases have no figures, so they are only counted."""
    if comparison.ranking:
        places = {case: place for place, (case, _) in enumerate(comparison.ranking)}
        sign = 1 if comparison.metric.better == "lower" else -1
        return sorted(
            comparison.outcomes,
            key=lambda o: (places[o.a.case], sign * (o.estimate.ratio or sign * math.inf)),
        )
    return sorted((o for o in comparison.outcomes if o.verdict != "unaffected"), key=_importance)


def _importance(outcome: Outcome) -> tuple[int, float]:
    return list(VERDICT_STYLES).index(outcome.verdict), -abs(math.log(outcome.estimate.ratio or 1))


def _without_side_axes(comparison: Comparison, case: Case) -> Case:
    """Returns the case without the axes on which each side has a single value, which a note above states."""
    stated = {axis for axis, values in comparison.across.items() if not any(", " in text for text in values)}
    return Case(
        "" if "suite" in stated else case.suite,
        {axis: value for axis, value in case.params.items() if axis not in stated},
    )


def _what_is_compared(comparison: Comparison) -> str:
    if comparison.metric.name != "seconds":
        return f"{comparison.metric.name}, {comparison.metric.better} is better"
    timers = dict.fromkeys(side.timer for outcome in comparison.outcomes for side in (outcome.a, outcome.b))
    counts = sorted({outcome.pair_count for outcome in comparison.outcomes if outcome.pair_count})
    span = "-".join(map(str, dict.fromkeys(counts[:1] + counts[-1:])))
    lengths = {outcome.turns for outcome in comparison.outcomes if outcome.pair_count}
    method = "one side at a time" if lengths == {"whole"} else "in turns"
    interleaving = f", measured {method} by {span} pairs of processes" if counts else ""
    return f"{' and '.join(filter(None, timers))} time{interleaving}".strip()


def _pairing_notices(comparison: Comparison) -> list[Notice]:
    axes = [f"{axis} ({in_a} in A, {in_b} in B)" for axis, (in_a, in_b) in comparison.across.items()]
    return [Kind.PAIRED_ACROSS(axes=" and ".join(axes))] if axes and not comparison.ranking else []


def _unpaired_notes(side: str, summaries: Sequence[Summary], paired: Sequence[Case]) -> list[str]:
    """Lists the cases that only one side has. Many are summed up, but failed ones are always named."""
    not_failed = [summary.case for summary in summaries if summary.status != "failed"]
    if len(not_failed) <= _MAX_NAMED:
        return [f"only in {side}: {_name_with_failure(summary)}" for summary in summaries]
    paired_values = {item for case in paired for item in point_key(case.params)}
    marks = list(dict.fromkeys(_distinguishing_mark(case, paired_values) for case in not_failed))
    listed = ", ".join(marks[:_MAX_NAMED]) + (", ..." if len(marks) > _MAX_NAMED else "")
    failed = [f"only in {side}: {_name_with_failure(s)}" for s in summaries if s.status == "failed"]
    return [f"only in {side}: {len(not_failed)} cases ({listed})", *failed]


def _gap_notes(gaps: Sequence[Gap]) -> Iterator[str]:
    """Yields a line for each reason why cases were not compared, with the first few of their names."""
    names: dict[tuple[str, str | None], list[str]] = {}
    for gap in gaps:
        names.setdefault((gap.kind, gap.reason), []).append(gap.case.name)
        if gap.b and gap.b.status == "failed":
            yield f"only in B: {_name_with_failure(gap.b)}"
    for (kind, reason), affected in names.items():
        more = f" and {len(affected) - _MAX_NAMED} more" if len(affected) > _MAX_NAMED else ""
        yield f"{kind}: {', '.join(affected[:_MAX_NAMED])}{more}" + (f": {reason}" if reason else "")


def _distinguishing_mark(case: Case, paired_values: set[tuple[str, str]]) -> str:
    """Returns the first parameter whose value no paired case has, or else the case's name."""
    for axis, value in case.params.items():
        if (axis, value_key(value)) not in paired_values:
            return f"{axis}={value_text(value)}"
    return case.name


def _name_with_failure(summary: Summary) -> str:
    return summary.case.name + (f", which failed: {summary.reason}" if summary.status == "failed" else "")
