"""`report`: the sections of one page of plots."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from benchctl.commands.compare import compare
from benchctl.commands.show import Shown
from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind, Notice
from benchctl.common.records import Run
from benchctl.spec.criteria import Criteria
from benchctl.views import units
from benchctl.views.comparison import by_importance, headline
from benchctl.views.report import sizes
from benchctl.views.report.distribution import distributions
from benchctl.views.report.environment import environment
from benchctl.views.report.figure import Result, Section, short_names
from benchctl.views.report.flames import flames
from benchctl.views.report.order import in_order
from benchctl.views.report.palette import hues_of
from benchctl.views.report.ratios import ratios
from benchctl.views.report.scaling import against_size
from benchctl.views.report.variants import variants
from benchctl.views.scaling import growth_tables

_MOST_NAMED = 5


def sections_of(
    shown: Mapping[str, Shown], criteria: Criteria, x: str | None, series: str | None
) -> tuple[list[Section], list[Notice], list[str]]:
    """Returns the sections, the warnings and the findings. Later results are compared with the first."""
    summaries = [summary for result in shown.values() for summary in result.summaries]
    sizes.check_choices(summaries, x, series)
    hues = hues_of([summary for summary in summaries if summary.good_trials], x, series)
    results = [Result(name, result.run, result.summaries, hues) for name, result in shown.items()]
    # What reading a result has shown already names its file or folder.
    notices = [
        notice.of(name) if len(results) > 1 and notice not in result.run.notices else notice
        for name, result in shown.items()
        for notice in result.notices
    ]
    reported = {notice.kind for notice in notices}
    sections, findings = [], []
    for other in results[1:]:
        compared_sections, compared_notices, compared_findings = _comparison(results[0], other, criteria)
        sections += compared_sections
        findings += compared_findings
        notices += [notice for notice in compared_notices if notice.kind not in reported]
    if len(results) == 1:
        (only,) = shown.values()
        findings = only.winner_lines()
    sections += [
        Section(f"Findings of {name}", [], tables=tables)
        for name, result in shown.items()
        if (tables := result.suite_tables())
    ]
    sections += variants(results)
    time_metrics = [result.run.metric for result in results if result.run.metric != "memory_bytes"]
    sections += [
        against_size(results, "Time", [*filter(None, time_metrics), "seconds"], x, series),
        *_growth(shown),
        against_size(results, "Memory", ["peak_extra_bytes", "memory_bytes"], x, series),
        distributions(results),
        in_order(results),
        *(Section(f"Cases of {name}", [], tables=[result.main_table()]) for name, result in shown.items()),
        environment(results),
    ]
    return sections, list(dict.fromkeys(notices)), findings


def _growth(shown: Mapping[str, Shown]) -> list[Section]:
    return [
        Section("Growth" if len(shown) == 1 else f"Growth in {name}", [], tables=tables)
        for name, result in shown.items()
        if (tables := growth_tables(result.summaries, result.metric))
    ]


def title_of(runs: Mapping[str, Run]) -> str:
    """Names what was measured, what sets the results apart, and when."""
    suites = dict.fromkeys(case.suite for run in runs.values() for case in run.by_case())
    what = ", ".join(list(suites)[:_MOST_NAMED]) + (", ..." if len(suites) > _MOST_NAMED else "")
    first, *later = runs
    sides = f": {', '.join(later)} against {first}" if later else ""
    dates = dict.fromkeys(run.started[:10] for run in runs.values() if run.started)
    return f"{what}{sides}" + (f" ({', '.join(dates)})" if dates else "")


def _comparison(
    a: Result, b: Result, criteria: Criteria
) -> tuple[list[Section], Sequence[Notice], list[str]]:
    try:
        compared = compare([a.run, b.run], [a.name, b.name], criteria)
    except UsageError as error:
        if criteria.ignore or criteria.rename:
            raise
        # Results of different suites still make a page.
        refusal = Kind.NOT_COMPARED(name=b.name, error=error)
        return [Section(f"{b.name} over {a.name}", [str(error)])], [refusal], []
    worst = [o for o in by_importance(compared.comparison) if o.verdict == "slower"][:_MOST_NAMED]
    names = dict(
        zip(cases := [o.b.case for o in compared.comparison.outcomes], short_names(cases), strict=True)
    )
    findings = [f"{b.name} over {a.name}: {headline(compared.comparison)}"]
    findings += [f"{names[o.b.case]} is slower: {units.ratio(o.estimate.ratio)}x" for o in worst]
    section = replace(ratios(compared.comparison, a.name, b.name), tables=[compared.whole_table()])
    return (
        [section, *flames(compared.comparison, f"Where the time of {b.name} went")],
        compared.notices,
        findings,
    )
