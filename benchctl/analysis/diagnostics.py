"""Warnings about how a result was measured."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import median

from benchctl.analysis.drift import median_condition
from benchctl.analysis.environment_diff import device_info
from benchctl.analysis.interval import mean_of
from benchctl.analysis.notices import merged
from benchctl.analysis.summary import Summary
from benchctl.common.notices import Kind, Notice
from benchctl.common.records import Case, Run, Trial, value_text

_TREND, _FEWEST_FOR_TREND, _TREND_ALPHA = 1.05, 6, 0.01
_MOST_FOR_TREND = 10
_FEWEST_TO_AGREE, _LONE_TREND = 3, 2.0  # One core's own speed can move by 1.7 within a trial.
_HIGH_SPREAD, _AGAINST_SPREAD = 0.10, "; raise repeats=, or compare with benchctl ab"
_BUSY_QUEUED_SHARE = 0.10
_IDLE_SHARE = 0.4
# Below these, a single call's time is largely the timer's own.
_SHORTEST_S = {"perf_counter": 2e-6, "CUDA events": 50e-6}
_SHORTEST_GPU_WALL_S = 50e-6
# Later calls do no work if they take a look-up's time, or far less than a first with no other excuse.
_LEAST_FIRST_CALL_S, _IDLE_CALL_S, _IDLE_FACTOR, _UNDONE_FACTOR = 1e-3, 5e-6, 1000, 10
_NEW_BYTE_S = 2.5e-9  # A page fault in a virtual machine can take 10 us.

Findings = Iterator[tuple[Kind, dict[str, object]]]


def diagnostics(run: Run, summaries: Sequence[Summary]) -> list[Notice]:
    """One warning for each kind of trouble, however many cases have it."""
    measured = [summary for summary in summaries if summary.good_trials]
    affected: dict[tuple[Kind, tuple[tuple[str, object], ...]], list[Summary]] = {}
    for check in (
        _fallen_back,
        _waiting_for_host,
        partial(_unsettled, case_count=len(measured)),
        _spread,
        _throttled,
        _busy,
        _short,
        _undone,
        _unnamed,
    ):
        for summary in measured:
            for kind, details in check(summary):
                affected.setdefault((kind, tuple(details.items())), []).append(summary)
    found = (
        kind([s.case.name for s in cases], where=where(cases, measured), **dict(details))
        for (kind, details), cases in affected.items()
    )
    return [*_caveats(run, measured), *found]


def where(cases: Sequence[Summary], measured: Sequence[Summary]) -> str:
    if len(cases) == len(measured):
        return " in every case" if len(cases) > 1 else ""
    first = _short_name(cases[0].case, [summary.case for summary in measured])
    return f" in {first}" + (f" and {len(cases) - 1} more" if len(cases) > 1 else "")


def _short_name(case: Case, others: Sequence[Case]) -> str:
    """By as many of its parameters as tell it from the others."""
    if case.title or any(other.suite != case.suite for other in others):
        return case.name
    telling = []
    for axis, value in case.params.items():
        alike = [other for other in others if other.params.get(axis) == value]
        if len(alike) < len(others):
            telling.append(f"{axis}={value_text(value)}")
        others = alike
    return " ".join(telling) or case.name


def _caveats(run: Run, measured: Sequence[Summary]) -> list[Notice]:
    """Returns the warnings that a backend, a workload or a worker stored with the result."""
    notices = []
    for summary in measured:
        for source in (device_info(run, summary), summary.metrics):
            caveat = source.get("caveat")
            if caveat and isinstance(caveat, str):
                notices.append(Kind.CAVEAT([summary.case.name], text=caveat))
    for summary in measured:
        for notice in summary.good_trials[0].notices or ():
            notices.append(replace(notice, cases=(summary.case.name,)))
    return merged(notices)


def _undone(summary: Summary) -> Findings:
    """Compiling, importing and touching new pages slow a first call too, and leave later ones their work."""
    trials, seconds = summary.good_trials, summary.value("wall_seconds") or 0
    first_s, is_known = summary.value("first_call_seconds") or 0, "has_compiler" in trials[0].conditions
    if (
        not is_known
        or trials[0].conditions["has_compiler"]
        or trials[0].device_memory
        or "caveat" in summary.metrics
        or trials[0].notices
    ):
        return
    new_bytes = median((trial.host_memory and trial.host_memory.first_call_bytes) or 0 for trial in trials)
    worked_s = 0 if trials[0].conditions.get("first_call_imports") else first_s - new_bytes * _NEW_BYTE_S
    is_idle = seconds < _IDLE_CALL_S and first_s > max(_LEAST_FIRST_CALL_S, _IDLE_FACTOR * seconds)
    if is_idle or worked_s > max(_LEAST_FIRST_CALL_S, _UNDONE_FACTOR * seconds):
        yield Kind.FIRST_CALL_ONLY, {}


def _unnamed(summary: Summary) -> Findings:
    trial = summary.good_trials[0]
    if trial.measured_by and summary.case.params.get("backend") == "cpu":
        yield Kind.UNNAMED_BACKEND, {"library": trial.measured_by[0], "name": trial.measured_by[0].split()[0]}


def _fallen_back(summary: Summary) -> Findings:
    for note in dict.fromkeys(trial.timer_note for trial in summary.good_trials if trial.timer_note):
        yield Kind.FALLBACK, {"note": note}
    if len({trial.timer for trial in summary.good_trials} - {None}) > 1:
        yield Kind.MIXED_TIMERS, {}


def _is_launch_bound(summary: Summary) -> bool:
    if "device_idle_share" not in summary.good_trials[0].conditions:
        return False
    return (median_condition(summary, "device_idle_share") or 0) > _IDLE_SHARE


def _waiting_for_host(summary: Summary) -> Findings:
    if _is_launch_bound(summary):
        yield Kind.IDLE_DEVICE, {}


def _unsettled(summary: Summary, case_count: int) -> Findings:
    """Noise moves some trials up and others down. A trend moves them all alike."""
    if _is_launch_bound(summary) or summary.case.title:  # Another tool's remedies are its own.
        return
    # A trend shows in a few trials as well as in hundreds, whose samples may still be on disk.
    some = summary.good_trials[:: math.ceil(len(summary.good_trials) / _MOST_FOR_TREND)]
    logs = [math.log(_trend(trial)) for trial in some if len(trial.samples) >= _FEWEST_FOR_TREND]
    if not logs or min(logs) * max(logs) <= 0 or abs(median(logs)) < math.log(_TREND):
        return
    is_plain = min(map(abs, logs)) > math.log(_LONE_TREND)
    if is_plain or (len(logs) >= _FEWEST_TO_AGREE and mean_of(logs).p_value < _TREND_ALPHA / case_count):
        yield (Kind.GETTING_SLOWER if logs[0] > 0 else Kind.GETTING_FASTER), {}


def _trend(trial: Trial) -> float:
    part = len(trial.samples) // 3
    first, last = median(trial.samples[:part]), median(trial.samples[-part:])
    return last / first if first and last else 1


def _spread(summary: Summary) -> Findings:
    # Taking turns cancels what the two processes of a pair have in common.
    if (
        not (summary.pair_names or _is_launch_bound(summary))
        and (summary.spread("seconds") or 0) > _HIGH_SPREAD
    ):
        yield (
            Kind.HIGH_SPREAD,
            {"share": _HIGH_SPREAD, "remedy": "" if summary.case.title else _AGAINST_SPREAD},
        )


def _throttled(summary: Summary) -> Findings:
    listed = (trial.conditions.get("throttled") for trial in summary.good_trials)
    if causes := sorted({str(cause) for found in listed if isinstance(found, list) for cause in found}):
        yield Kind.THROTTLED, {"causes": ", ".join(causes)}


def _busy(summary: Summary) -> Findings:
    if (median_condition(summary, "queued_share") or 0) > _BUSY_QUEUED_SHARE:
        yield Kind.BUSY, {"share": _BUSY_QUEUED_SHARE}


def _short(summary: Summary) -> Findings:
    trial, seconds = summary.good_trials[0], summary.value("seconds") or 0
    if trial.timer_method == "perf_counter" and trial.device_memory and seconds < _SHORTEST_GPU_WALL_S:
        remedy = "give each call more work" if trial.timer_note else "use timer=device"
        yield Kind.SHORT_ON_GPU, {"remedy": remedy}
    elif trial.batch == 1 and seconds < _SHORTEST_S.get(trial.timer_method or "", 0):
        yield Kind.SHORT_ALONE, {}
