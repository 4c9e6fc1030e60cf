"""Accounts for the cases that got no verdict, so that neither the headline nor the gate overlooks one."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from benchctl.analysis.pairing import Pairing
from benchctl.analysis.summary import Summary, summarise
from benchctl.common.records import NAME_AXIS, Case, Run

GapKind = Literal["skipped in B", "skipped in A", "skipped", "not measured", "not paired"]

_NOT_REACHED = "the run ended before it reached this case"
_CODE_CHANGED = "the benchmark's own code changed; --ignore version pairs it all the same"


@dataclass(frozen=True)
class Gap:
    """A gap is a case that was skipped or never measured on some side, or whose sides cannot be paired."""

    kind: GapKind
    reason: str | None
    a: Summary | None
    b: Summary | None

    @property
    def case(self) -> Case:
        summary = self.b or self.a
        assert summary
        return summary.case


def every_case(run: Run) -> list[Summary]:
    """Summarises a run. The cases that an interrupted one never reached stand as if they were skipped."""
    summaries = summarise(run)
    reached = {summary.case for summary in summaries}
    unreached = [] if run.complete else [case for case in run.cases if case not in reached]
    return [*summaries, *(Summary(case, "skipped", _NOT_REACHED, ()) for case in unreached)]


def ran_on_both(a: Summary, b: Summary) -> bool:
    return "skipped" not in (a.status, b.status) or are_unaffected(a, b)


def are_unaffected(a: Summary, b: Summary) -> bool:
    """That holds only between the two sides for which it was shown."""
    return a.is_unaffected and b.is_unaffected and a.pair_names[-1:] == b.pair_names[-1:]


def gaps_in(pairing: Pairing) -> Iterator[Gap]:
    yield from (_gap(a, b) for a, b in pairing.pairs if not ran_on_both(a, b))
    yield from (_gap(a, None) for a in pairing.only_a if a.status == "skipped")
    yield from (_gap(None, b) for b in pairing.only_b if b.status == "skipped")
    yield from (Gap("not paired", _CODE_CHANGED, a, b) for a, b in pairing.of_changed_code)


def _gap(a: Summary | None, b: Summary | None) -> Gap:
    skipped = [summary for summary in (a, b) if summary and summary.status == "skipped"]
    if any(summary.reason is _NOT_REACHED for summary in skipped):
        return Gap("not measured", _NOT_REACHED, a, b)
    if len(skipped) == 2 or not (a and b):
        return Gap("skipped", skipped[-1].reason, a, b)
    return Gap("skipped in A" if skipped[0] is a else "skipped in B", skipped[0].reason, a, b)


def is_own_fault(case: Case, own_failures: Collection[str] | None) -> bool:
    """Tells whether a case that fails or skips in A does so by A's own benchmark files too."""
    return own_failures is None or str(case.params.get(NAME_AXIS, "")) in own_failures


def ran(summaries: Sequence[Summary | None]) -> list[Summary]:
    return [summary for summary in summaries if summary and summary.status != "skipped"]
