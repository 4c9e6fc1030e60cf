"""`report`: the sections of one page of plots."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from benchctl.commands.compare import Criteria, compare
from benchctl.commands.show import Shown
from benchctl.errors import UsageError
from benchctl.notices import Kind, Notice
from benchctl.views import units
from benchctl.views.comparison import by_importance, headline
from benchctl.views.report import sizes
from benchctl.views.report.distribution import distributions
from benchctl.views.report.environment import environment
from benchctl.views.report.figure import Result, Section, short_names
from benchctl.views.report.flames import flames
from benchctl.views.report.order import in_order
from benchctl.views.report.ratios import ratios
from benchctl.views.report.scaling import against_size
from benchctl.views.report.variants import variants

_MOST_NAMED = 5


def sections_of(
    shown: Mapping[str, Shown], criteria: Criteria, x: str | None, series: str | None
) -> tuple[list[Section], list[str], list[str]]:
    """And the warnings, and what was found. Later results are compared with the first."""
    results = [Result(name, own.run, own.summaries) for name, own in shown.items()]
    sizes.check_choices([summary for result in results for summary in result.summaries], x, series)
    said = [(name, warning) for name, own in shown.items() for warning in own.warnings]
    warnings = [_attributed(warning, name) if len(results) > 1 else warning for name, warning in said]
    sections, findings = [], []
    for other in results[1:]:
        own, found, told = _comparison(results[0], other, criteria)
        sections += own
        findings += told
        warnings += [text for text in found if _own_part(text) not in (warning for _, warning in said)]
    if len(results) == 1:
        (only,) = shown.values()
        findings = only.winner_lines()
    sections += [
        Section(f"Findings of {name}", [], tables=tables)
        for name, own in shown.items()
        if (tables := own.own_tables())
    ]
    sections += variants(results)
    time_metrics = [result.run.metric for result in results if result.run.metric != "memory_bytes"]
    sections += [
        against_size(results, "Time", [*filter(None, time_metrics), "seconds"], x, series),
        against_size(results, "Memory", ["peak_extra_bytes", "memory_bytes"], x, series),
        distributions(results),
        in_order(results),
        *(Section(f"Cases of {name}", [], tables=[own.main_table()]) for name, own in shown.items()),
        environment(results),
    ]
    return sections, list(dict.fromkeys(warnings)), findings


def _attributed(warning: str, name: str) -> str:
    names_its_place = isinstance(warning, Notice) and warning.details.keys() & {"path", "folder"}
    return warning if names_its_place else Kind.OF_ONE(name=name, notice=warning)


def _own_part(warning: str) -> str:
    return str(warning.details.get("notice", warning)) if isinstance(warning, Notice) else warning


def _comparison(a: Result, b: Result, criteria: Criteria) -> tuple[list[Section], Sequence[str], list[str]]:
    try:
        found = compare([a.run, b.run], [a.name, b.name], criteria)
    except UsageError as error:
        if criteria.ignore or criteria.rename:
            raise
        # Results of different suites still make a page.
        refusal = Kind.NOT_COMPARED(name=b.name, error=error)
        return [Section(f"{b.name} over {a.name}", [str(error)])], [refusal], []
    worst = [o for o in by_importance(found.comparison) if o.verdict == "slower"][:_MOST_NAMED]
    names = dict(zip(cases := [o.b.case for o in found.comparison.outcomes], short_names(cases), strict=True))
    told = [f"{b.name} over {a.name}: {headline(found.comparison)}"]
    told += [f"{names[o.b.case]} is slower: {units.ratio(o.estimate.ratio)}x" for o in worst]
    section = replace(ratios(found.comparison, a.name, b.name), tables=found.tables())
    return [section, *flames(found.comparison, f"Where the time of {b.name} went")], found.warnings, told
