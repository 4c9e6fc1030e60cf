"""Warnings about how a result was measured."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import median

from benchctl.analysis import first_calls
from benchctl.analysis.conditions import median_condition
from benchctl.analysis.environment_diff import device_info
from benchctl.analysis.interval import mean_of
from benchctl.analysis.notices import merged
from benchctl.analysis.summary import Summary
from benchctl.common.notices import Kind, Notice
from benchctl.common.records import NAME_AXIS, Case, Run, Trial, value_text
from benchctl.spec.targets import COMMAND_AXIS

# A trend smaller than this ratio changes the median too little to deserve a warning.
_MIN_TREND = 1.05
# A trend this large needs no test. A smaller one does, because a core's speed can move by 1.7x in a trial.
_OBVIOUS_TREND = 2.0
# All cases share this chance of a false warning about a trend.
_TREND_ALPHA = 0.01
# A trend compares the first and last thirds of a trial, and each third should hold more than one sample.
_MIN_SAMPLES_FOR_TREND = 6
# A trend shows in a few trials as well as in hundreds, whose samples may have to be read from disk.
_MAX_TRIALS_FOR_TREND = 10
# With this much spread between processes, a default run cannot show a change of a few percent.
_HIGH_SPREAD = 0.10
# Waiting for a core this often adds more to a time than the changes that people look for.
_BUSY_QUEUED_SHARE = 0.10
# A device that is idle for this share of a call is timing the host's launches as much as its kernels.
_IDLE_SHARE = 0.4
# Below these times, the timer's overhead is much of a single call's figure.
_MIN_CALL_S = {"perf_counter": 2e-6, "CUDA events": 50e-6}
# A trial's set-ups are worth a warning if they take this long, and this many times as long as its calls.
_COSTLY_SET_UP_S, _COSTLY_SET_UP_FACTOR = 0.5, 4

_Findings = Iterator[tuple[Kind, dict[str, object]]]


def diagnostics(run: Run, summaries: Sequence[Summary]) -> list[Notice]:
    """Returns one warning for each kind of trouble, however many cases have it."""
    measured = [summary for summary in summaries if summary.good_trials]
    affected: dict[tuple[Kind, tuple[tuple[str, object], ...]], list[Summary]] = {}
    for check in (
        _timer_fallbacks,
        _idle_device,
        partial(_unsettled, case_count=len(measured)),
        _high_spread,
        _throttled,
        _busy,
        _short_call,
        _first_call_only,
        _unnamed_backend,
        _costly_set_up,
    ):
        for summary in measured:
            for kind, details in check(summary):
                affected.setdefault((kind, tuple(details.items())), []).append(summary)
    notices = (
        kind([s.case.name for s in cases], where=where(cases, measured), **dict(details))
        for (kind, details), cases in affected.items()
    )
    return [*_caveats(run, measured), *notices]


def where(cases: Sequence[Summary], measured: Sequence[Summary]) -> str:
    """Returns the phrase, such as " in n=2 and 1 more", that places a warning among the measured cases."""
    if len(cases) == len(measured):
        return " in every case" if len(cases) > 1 else ""
    first = _short_name(cases[0].case, [summary.case for summary in measured])
    return f" in {first}" + (f" and {len(cases) - 1} more" if len(cases) > 1 else "")


def _short_name(case: Case, others: Sequence[Case]) -> str:
    """Names a case by only as many parameters as it takes to tell it from the others."""
    if case.title or any(other.suite != case.suite for other in others):
        return case.name
    settings = []
    for axis, value in case.params.items():
        alike = [other for other in others if other.params.get(axis) == value]
        if len(alike) < len(others):
            settings.append(value_text(value) if axis == NAME_AXIS else f"{axis}={value_text(value)}")
        others = alike
    return " ".join(settings) or case.name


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


def _first_call_only(summary: Summary) -> _Findings:
    """A caveat of the workload's or the worker's own says better what is wrong, so it takes precedence."""
    has_caveat = "caveat" in summary.metrics or summary.good_trials[0].notices
    if not has_caveat and first_calls.is_the_work(summary):
        yield Kind.FIRST_CALL_ONLY, {"place": _place_to_restore(summary)}


def _costly_set_up(summary: Summary) -> _Findings:
    """Only the suites of other tools get this, since a workload's author knows what `setup` is for."""
    trial = summary.good_trials[0]
    set_up_s = median(t.conditions.get("set_up_s", 0) for t in summary.good_trials)
    if NAME_AXIS in summary.case.params and set_up_s >= _COSTLY_SET_UP_S:
        calls_s = (trial.first_call_seconds or 0) + sum(trial.samples) * (trial.batch or 1)
        if set_up_s > _COSTLY_SET_UP_FACTOR * calls_s:
            yield Kind.COSTLY_SET_UP, {}


def _unnamed_backend(summary: Summary) -> _Findings:
    trial = summary.good_trials[0]
    if trial.measured_by and summary.case.params.get("backend") == "cpu":
        yield Kind.UNNAMED_BACKEND, {"library": trial.measured_by[0], "name": trial.measured_by[0].split()[0]}


def _timer_fallbacks(summary: Summary) -> _Findings:
    for note in dict.fromkeys(trial.timer_note for trial in summary.good_trials if trial.timer_note):
        yield Kind.FALLBACK, {"note": note}
    if len({trial.timer for trial in summary.good_trials} - {None}) > 1:
        yield Kind.MIXED_TIMERS, {}


def _is_launch_bound(summary: Summary) -> bool:
    if "device_idle_share" not in summary.good_trials[0].conditions:
        return False
    return (median_condition(summary, "device_idle_share") or 0) > _IDLE_SHARE


def _idle_device(summary: Summary) -> _Findings:
    if _is_launch_bound(summary):
        yield Kind.IDLE_DEVICE, {}


def _unsettled(summary: Summary, case_count: int) -> _Findings:
    """Warns of a trend within trials.

    Noise moves some trials up and others down, but a trend moves all alike.
    """
    # Only another tool's cases have a title, and the warning's remedy does not apply to them.
    if _is_launch_bound(summary) or summary.case.title:
        return
    trials = summary.good_trials[:: math.ceil(len(summary.good_trials) / _MAX_TRIALS_FOR_TREND)]
    logs = [math.log(_trend(trial)) for trial in trials if len(trial.samples) >= _MIN_SAMPLES_FOR_TREND]
    if not logs or min(logs) * max(logs) <= 0 or abs(median(logs)) < math.log(_MIN_TREND):
        return
    is_obvious = min(map(abs, logs)) > math.log(_OBVIOUS_TREND)
    if is_obvious or (len(logs) > 1 and mean_of(logs).p_value < _TREND_ALPHA / case_count):
        if logs[0] > 0:
            yield Kind.GETTING_SLOWER, {"place": _place_to_restore(summary)}
        else:
            yield Kind.GETTING_FASTER, {}


def _place_to_restore(summary: Summary) -> str:
    """Each kind of benchmark has its own place for untimed work before a call."""
    if COMMAND_AXIS in summary.case.params:
        return "a --prepare command"
    if NAME_AXIS in summary.case.params:
        return "a set-up that runs before each call (asv's setup method, or the setup of benchmark.pedantic)"
    return "the reset() method of a workload class"


def _trend(trial: Trial) -> float:
    third = len(trial.samples) // 3
    first, last = median(trial.samples[:third]), median(trial.samples[-third:])
    return last / first if first and last else 1


def _high_spread(summary: Summary) -> _Findings:
    # Interleaving cancels what the processes of a pair have in common, and an idle device has its warning.
    # The time of a call that only reports a value is of no interest.
    if summary.pair_names or _is_launch_bound(summary) or summary.good_trials[0].metric:
        return
    if (summary.spread("seconds") or 0) > _HIGH_SPREAD:
        remedy = "" if summary.case.title else "; raise repeats=, or compare with benchctl ab"
        yield Kind.HIGH_SPREAD, {"share": _HIGH_SPREAD, "remedy": remedy}


def _throttled(summary: Summary) -> _Findings:
    by_trial = (trial.conditions.get("throttled") for trial in summary.good_trials)
    if causes := sorted({str(cause) for stored in by_trial if isinstance(stored, list) for cause in stored}):
        remedy = "" if summary.pair_names else ", or compare with benchctl ab"
        yield Kind.THROTTLED, {"causes": ", ".join(causes), "remedy": remedy}


def _busy(summary: Summary) -> _Findings:
    if (median_condition(summary, "queued_share") or 0) > _BUSY_QUEUED_SHARE:
        yield Kind.BUSY, {"share": _BUSY_QUEUED_SHARE}


def _short_call(summary: Summary) -> _Findings:
    trial, seconds = summary.good_trials[0], summary.value("seconds") or 0
    # The wall time of a GPU call includes a launch and a wait, which cost about as much as two events.
    if trial.timer_method == "perf_counter" and trial.device_memory and seconds < _MIN_CALL_S["CUDA events"]:
        remedy = "give each call more work" if trial.timer_note else "use timer=device"
        yield Kind.SHORT_ON_GPU, {"remedy": remedy}
    elif trial.batch == 1 and seconds < _MIN_CALL_S.get(trial.timer_method or "", 0):
        yield Kind.SHORT_ALONE, {}
