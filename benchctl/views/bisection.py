"""Shows what `bisect` found, as a table and as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from benchctl.analysis.verdicts import Outcome
from benchctl.common.notices import Notice
from benchctl.views import units
from benchctl.views.notices import notices_json
from benchctl.views.table import Column, Table, label


class _Commit(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def subject(self) -> str: ...


@dataclass(frozen=True)
class Bisected:
    ends: Outcome
    commit: _Commit | None = None
    probability: float | None = None
    confirmed: Outcome | None = None
    skipped: Sequence[str] = ()
    notices: Sequence[Notice] = ()

    def document(self) -> dict[str, Any]:
        step, ends = self.confirmed and self.confirmed.estimate, self.ends.estimate
        return {
            "commit": self.commit and self.commit.id,
            "probability": self.probability,
            "ratio": step and step.ratio,
            "interval": step and step.interval,
            "name": self.ends.b.case.name,
            "ends": {"ratio": ends.ratio, "interval": ends.interval, "verdict": self.ends.verdict},
            "skipped": list(self.skipped),
            **notices_json(self.notices),
        }

    def tables(self) -> list[Table]:
        rows = {"whole range": self.ends}
        if self.confirmed:
            rows["that commit"] = self.confirmed
        case, outcomes = self.ends.b.case, rows.values()
        columns = [
            Column("", list(rows)),
            Column("after/before", [units.ratio(o.estimate.ratio) for o in outcomes], True),
            Column("95% interval", [units.interval(o.estimate.interval) for o in outcomes], True),
            Column("verdict", [o.verdict for o in outcomes]),
        ]
        skipped = [f"skipped: {', '.join(commit[:8] for commit in self.skipped)}"] if self.skipped else []
        reasons = list(dict.fromkeys(o.reason for o in outcomes if o.reason and o.verdict != "unclear"))
        return [
            Table([label([(case.suite, case.params)]).title], columns, [*skipped, *reasons, self._answer()])
        ]

    def _answer(self) -> str:
        if self.commit:
            chance = f"{min(self.probability or 0, 0.999):.1%} likely"
            return f"{self.ends.verdict} since {self.commit.id[:12]} ({chance}): {self.commit.subject}"
        return {
            "same": "no commit: the ends do not differ",
            "unaffected": "no commit: no change in the range can reach a case; --all measures anyway",
            "unclear": "no commit: the ends were not shown to differ; a longer --max-time sees more",
        }.get(self.ends.verdict, "no commit was confirmed")
