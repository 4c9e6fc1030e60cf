"""Shows a history, as tables and as JSON."""

from dataclasses import dataclass
from typing import Any

import msgspec

from benchctl.analysis.environment_diff import listed
from benchctl.common.notices import Kind, Notice
from benchctl.storage.history import History
from benchctl.views import units
from benchctl.views.notices import notices_json
from benchctl.views.table import VERDICT_STYLES, Column, Table, label


@dataclass(frozen=True)
class ShownHistory:
    history: History

    @property
    def notices(self) -> list[Notice]:
        # Histories from earlier releases hold their warnings as plain sentences.
        notices = [Kind.CAVEAT(text=sentence) for sentence in self.history.warnings]
        notices += self.history.notices
        for entry in self.history.commits:
            if entry.failure:
                notices.append(
                    Kind.COMMIT_SKIPPED(commit=entry.commit[:8], reason=entry.failure.partition("\n")[0])
                )
        if unconfirmed := [series for series in self.history.cases if series.suspects]:
            commits = dict.fromkeys(after[:8] for series in unconfirmed for _, after in series.suspects)
            names = [series.case.name for series in unconfirmed]
            notices.append(Kind.STEPS_UNCONFIRMED(names, commits=listed(list(commits))))
        return notices

    def document(self) -> dict[str, Any]:
        return {
            "metric": self.history.metric,
            "commits": [entry.commit for entry in self.history.commits],
            "cases": [
                {"name": series.case.name, "params": series.params}
                | msgspec.to_builtins({"points": series.points, "steps": series.steps})
                for series in self.history.cases
            ],
            **notices_json(self.notices),
        }

    def tables(self) -> list[Table]:
        return [self.overall_table(), self.step_table()]

    def overall_table(self) -> Table:
        commits, cases = self.history.commits, self.history.cases
        labels, lasts = label([(s.suite, s.params) for s in cases]), [s.points[-1] for s in cases]
        span = f"{units.counted(len(commits), 'commit')}, from {commits[0].date} to {commits[-1].date}"
        columns = [
            Column("last/first", [units.ratio(point.ratio) for point in lasts], True),
            Column("95% interval", [units.interval(point.interval) for point in lasts], True),
            Column("steps", [str(len(series.steps)) for series in cases], True),
        ]
        return Table([labels.title, f"{self.history.metric} over {span}"], [*labels.columns, *columns])

    def step_table(self) -> Table:
        entries = {entry.commit: entry for entry in self.history.commits}
        rows = [(series, step) for series in self.history.cases for step in series.steps]
        if not rows:
            return Table([], [], ["no step was confirmed"])
        labels = label([(series.suite, series.params) for series in self.history.cases])
        picked = [self.history.cases.index(series) for series, _ in rows]
        steps = [step for _, step in rows]
        hints = [f"To narrow it down: {step.bisect}" for step in steps]
        columns = [
            *(Column(c.heading, [c.cells[row] for row in picked], is_label=True) for c in labels.columns),
            Column("commits", [f"{step.before[:8]}..{step.after[:8]}" for step in steps]),
            Column("ratio", [units.ratio(step.ratio) for step in steps], True),
            Column("95% interval", [units.interval(step.interval) for step in steps], True),
            Column("verdict", [step.verdict for step in steps], styles=VERDICT_STYLES),
            Column("later commit", [entries[step.after].subject[:60] for step in steps], is_optional=True),
        ]
        return Table([], columns, [*hints, f"{units.counted(len(steps), 'step')} confirmed"])
