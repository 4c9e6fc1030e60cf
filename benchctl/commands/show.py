"""`show`: what one result adds up to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from benchctl.analysis.baseline import speedups, winners
from benchctl.analysis.diagnostics import diagnostics
from benchctl.analysis.summary import Summary, figure_names, summarise
from benchctl.common.errors import UsageError, describe, unknown
from benchctl.common.notices import Kind, Notice
from benchctl.common.observer import Observer
from benchctl.common.records import Run
from benchctl.spec.catalog import Catalog
from benchctl.spec.overrides import Override
from benchctl.views.result import Speedups, result_json, result_table, suite_table, winner_lines
from benchctl.views.scaling import growth_tables
from benchctl.views.table import Table


@dataclass(frozen=True)
class Shown:
    run: Run
    summaries: Sequence[Summary]
    metric: str
    speedups: Speedups
    notices: Sequence[Notice]
    catalog: Catalog
    observer: Observer
    shows_failures: bool = True
    """The table leaves failures out where they were printed as they happened."""

    def document(self) -> dict[str, Any]:
        return result_json(self.summaries, self.metric, self.speedups, self.notices, self.run)

    def tables(self) -> list[Table]:
        *tables, last = (self.main_table(), *growth_tables(self.summaries, self.metric), *self.suite_tables())
        return [*tables, replace(last, below=[*last.below, *self.winner_lines()])]

    def winner_lines(self) -> list[str]:
        return winner_lines(winners(self.summaries)) if self.metric == "seconds" else []

    def main_table(self) -> Table:
        return result_table(self.run, self.summaries, self.metric, self.speedups, self.shows_failures)

    def suite_tables(self) -> list[Table]:
        tables, run = [], self.run
        for suite in dict.fromkeys(s.case.suite for s in self.summaries if s.case.title is None):
            good = replace(
                run, trials=[trial for trial in run.trials if trial.case.suite == suite]
            ).good_part()
            try:
                summary = getattr(self.catalog.document_of(suite), "summary", None)
                if summary and good.trials and (rows := summary(good)):
                    tables.append(suite_table(rows))
            except Exception as error:  # A fault in a plugin should not hide the main table.
                self.observer.warn(Kind.NO_OWN_TABLE(suite=suite, error=describe(error)))
        return tables


def show(
    run: Run, catalog: Catalog, observer: Observer, metric: str | None = None, baseline: str | None = None
) -> Shown:
    summaries, metric = summarise(run), metric or run.metric or "seconds"
    if metric not in ("seconds", run.metric, *figure_names(summaries)):
        raise unknown("metric", metric, figure_names(summaries))
    gains = None
    if baseline is not None:
        if (chosen := Override.parse(baseline)).value is None:
            raise UsageError(f"--baseline takes AXIS=VALUE, not {baseline!r}")
        gains = speedups(summaries, chosen.key, chosen.value, metric)
    return Shown(
        run, summaries, metric, gains, [*run.notices, *diagnostics(run, summaries)], catalog, observer
    )
