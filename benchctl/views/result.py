"""Shows one result, as a table and as JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

from benchctl.analysis.baseline import Win
from benchctl.analysis.environment_diff import device_info
from benchctl.analysis.interval import Estimate
from benchctl.analysis.memory import PARTS
from benchctl.analysis.rates import rate_of
from benchctl.analysis.summary import Summary, figure_names
from benchctl.common.notices import Notice
from benchctl.common.records import WORK_METRICS, Case, Run
from benchctl.views import units
from benchctl.views.notices import notices_json
from benchctl.views.scaling import growth_json
from benchctl.views.table import Column, Table, basis, label, reasons_with_cases

Speedups = Mapping[Case, Estimate] | None

STATUS_STYLES = {"failed": "bold red", "skipped": "dim"}
_HEADINGS = {"peak_extra_bytes": "memory", "wall_seconds": "wall"}
_NO_SPEEDUP = Estimate(None)


def result_table(
    run: Run,
    summaries: Sequence[Summary],
    metric: str,
    speedups: Speedups = None,
    shows_failures: bool = True,
) -> Table:
    labels = label([(summary.case.suite, summary.case.params) for summary in summaries])
    spreads = [summary.spread(summary.effective_metric(metric)) for summary in summaries]
    columns = [
        *labels.columns,
        Column(_main_heading(summaries, metric), _figures(summaries, metric), is_numeric=True),
    ]
    if any(spread is not None for spread in spreads):
        columns.append(Column("spread", [units.percent(spread) for spread in spreads], is_numeric=True))
    if speedups is not None:
        estimates = [speedups.get(summary.case, _NO_SPEEDUP) for summary in summaries]
        columns.append(Column("speed-up", [units.ratio(e.ratio) for e in estimates], is_numeric=True))
        columns.append(Column("95% interval", [units.interval(e.interval) for e in estimates], True))
    counts = {len(summary.good_trials) for summary in summaries if summary.status != "skipped"}
    if len(counts) > 1:
        columns.append(Column("trials", [str(len(summary.good_trials)) for summary in summaries], True))
    columns += _rate_columns(run, summaries)
    left_out = {
        metric,
        "seconds",
        "first_call_seconds",
        *WORK_METRICS,
        *(s.effective_metric(metric) for s in summaries),
    }
    if not any(summary.timer in ("device", "kernels") for summary in summaries):
        left_out.add("wall_seconds")
    for name in figure_names(summaries):
        if name not in left_out:
            heading = _HEADINGS.get(name, name)
            columns.append(Column(heading, _figures(summaries, name), is_numeric=True, is_optional=True))
    if any(summary.status != "ok" for summary in summaries):
        statuses = ["" if summary.status == "ok" else summary.status for summary in summaries]
        columns.append(Column("status", statuses, styles=STATUS_STYLES))
    reasons = [(s.status, s.reason if shows_failures or s.status != "failed" else None) for s in summaries]
    unknown_peaks = [("memory is unknown", s.peak_reason) for s in summaries]
    if not any(trial.peak for summary in summaries for trial in summary.good_trials):
        unknown_peaks = []
    return Table(
        above=[line for line in (labels.title, _basis_line(run, summaries)) if line],
        columns=columns,
        below=reasons_with_cases(labels, reasons) + reasons_with_cases(labels, unknown_peaks),
    )


def _main_heading(summaries: Sequence[Summary], metric: str) -> str:
    if metric != "seconds":
        return metric
    return "time" if all(summary.effective_metric(metric) == metric for summary in summaries) else "value"


def _rate_columns(run: Run, summaries: Sequence[Summary]) -> list[Column]:
    columns = []
    for work, ceiling in zip(WORK_METRICS, ("of copy", "of matmul"), strict=True):
        rates = [rate_of(run, summary, work) for summary in summaries]
        if any(rates):
            cells = [units.figure(rate.per_s if rate else None, f"{work}_per_s") for rate in rates]
            columns.append(Column(f"{work}/s", cells, is_numeric=True, is_optional=True))
        if any(rate and rate.share is not None for rate in rates):
            cells = [units.percent(rate.share if rate else None) for rate in rates]
            columns.append(Column(ceiling, cells, is_numeric=True, is_optional=True))
    return columns


def _figures(summaries: Sequence[Summary], metric: str) -> list[str]:
    if metric == "peak_extra_bytes":
        return [units.peak(summary.value(metric), summary.resolution_bytes) for summary in summaries]
    return [units.figure(s.value(s.effective_metric(metric)), s.effective_metric(metric)) for s in summaries]


def _basis_line(run: Run, summaries: Sequence[Summary]) -> str:
    measured = [summary for summary in summaries if summary.good_trials]
    models = (device_info(run, summary).get("model") or run.environment.get("cpu") for summary in measured)
    parts = [str(model) for model in dict.fromkeys(filter(None, models))]
    parts += [f"{timer} time" for timer in dict.fromkeys(summary.timer for summary in measured) if timer]
    if any(trial.cache == "flushed" for summary in measured for trial in summary.good_trials):
        parts.append("cache flushed")
    bases = list(dict.fromkeys(basis(summary.good_trials) for summary in measured))
    if len(bases) == 1:
        parts += bases
    return ", ".join(parts)


def winner_lines(wins: Sequence[Win]) -> list[str]:
    groups: dict[str, list[Win]] = {}
    for win in sorted(wins, key=lambda win: (win.is_tie, not win.is_clear)):
        claim = f"{win.variant} {'is' if win.is_clear else 'may be'} fastest"
        tie = f"{' and '.join(sorted((win.variant, win.runner_up)))} tie for fastest"
        groups.setdefault(tie if win.is_tie else claim, []).append(win)
    return [
        claim + (f" in {len(own)} of {len(wins)} settings" if len(wins) > 1 else "") + _lead(own)
        for claim, own in groups.items()
    ]


def _lead(wins: Sequence[Win]) -> str:
    if wins[0].is_tie:
        return ""
    extremes = min(win.lead for win in wins), max(win.lead for win in wins)
    leads = " to ".join(dict.fromkeys(f"{units.three_digits(lead)}x" for lead in extremes))
    others = " or ".join(dict.fromkeys(win.runner_up for win in wins))
    doubt = "" if wins[0].is_clear else ", which may be noise"
    return f": {leads} as fast as the runner-up ({others}){doubt}"


def suite_table(rows: Sequence[Mapping[str, object]]) -> Table:
    """Makes a table of the rows that a Format's `summary` returned."""
    headings = dict.fromkeys(heading for row in rows for heading in row)
    return Table([], [Column(heading, [str(row.get(heading, "")) for row in rows]) for heading in headings])


def result_json(
    summaries: Sequence[Summary],
    metric: str,
    speedups: Speedups,
    notices: Sequence[Notice],
    run: Run,
) -> dict[str, Any]:
    cases = [_case_json(run, summary, metric, speedups) for summary in summaries]
    return {
        "metric": metric,
        "cases": cases,
        "growth": growth_json(summaries, metric),
        **notices_json(notices),
    }


def _case_json(run: Run, summary: Summary, metric: str, speedups: Speedups) -> dict[str, Any]:
    good = summary.good_trials
    rates = {work: rate for work in WORK_METRICS if (rate := rate_of(run, summary, work))}
    record: dict[str, Any] = {
        "name": summary.case.name,
        "params": dict(summary.case.params),
        "status": summary.status,
        "reason": summary.reason,
        "seconds": summary.value("seconds"),
        "timer": summary.timer,
        "trials": len(summary.good_trials),
        "processes": len(summary.process_figures(metric)),
        "samples": sum(len(trial.samples) for trial in good),
        "statistic": (len(good) == 1 and good[0].statistic) or "median",
        "wall_seconds": summary.value("wall_seconds"),
        "metric": summary.effective_metric(metric),
        "value": summary.value(summary.effective_metric(metric)),
        "spread": summary.spread(summary.effective_metric(metric)),
        "peak_reason": summary.peak_reason,
        "resolution_bytes": summary.resolution_bytes or None,
        **{part: summary.value(part) for part in PARTS},
        "metrics": dict(summary.metrics),
        "rates": {
            name: value
            for work, rate in rates.items()
            for name, value in ((f"{work}_per_s", rate.per_s), (f"{work}_share", rate.share))
        },
    }
    if speedups is not None:
        estimate = speedups.get(summary.case, _NO_SPEEDUP)
        record |= {"speedup": estimate.ratio, "speedup_interval": estimate.interval}
    return record
