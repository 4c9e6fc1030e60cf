"""Experiments whose sides are commits, for `bisect` and `history`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from benchctl.analysis.environment_diff import listed
from benchctl.analysis.summary import Summary, summarise
from benchctl.analysis.timeouts import timeout_of
from benchctl.analysis.verdicts import Outcome, judge
from benchctl.common.notices import Kind, Notice
from benchctl.common.observer import Observer
from benchctl.common.records import Case, Trial
from benchctl.engine.experiment import measure
from benchctl.engine.planning import UnloadableWorkload
from benchctl.engine.sides import opened_sides
from benchctl.formats.folders import read_folder
from benchctl.sides.side import Side
from benchctl.spec.catalog import Catalog
from benchctl.spec.criteria import Timing
from benchctl.spec.experiment import ExperimentSpec, side_names
from benchctl.spec.keys import PLACE_AXES
from benchctl.spec.selection import case_text

Measurements = dict[str, dict[Case, Summary]]
"""Each commit has the cases that ran at it."""


@dataclass
class _CollectingObserver:
    """There are many small experiments, so each warning is kept once for the end, and none draws a bar."""

    observer: Observer
    notices: dict[Notice, None] = field(default_factory=dict)
    _said: set[str] = field(default_factory=set)

    def say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.observer.say(message)

    def warn(self, notice: Notice) -> None:
        self.notices[notice] = None

    @contextmanager
    def watch(self, *_: object) -> Iterator[Callable[[Trial, str], None]]:
        yield lambda trial, side: None


class Commits:
    def __init__(self, spec: ExperimentSpec, catalog: Catalog, observer: Observer) -> None:
        """`spec` has one side, which is copied for each commit."""
        self.spec, self._catalog, self.observer = spec, catalog, _CollectingObserver(observer)
        self.failures: dict[str, str] = {}
        """A commit that could not be built, or could not run a case, has the reason here."""
        self.keeps_timeouts = False
        """With this, a case that timed out is among a commit's cases, though it failed."""
        self._dropped: dict[Case, dict[str, str]] = {}

    def measure(self, commits: Sequence[str], rounds: int, only: Sequence[Case] = ()) -> Measurements:
        return self._measure(commits, replace(self.spec, timing=Timing(rounds=rounds)), only)

    def verdicts(
        self,
        before: str,
        after: str,
        only: Sequence[Case] = (),
        threshold: float | None = None,
        family: int = 1,
    ) -> list[Outcome]:
        """Returns the verdicts that `ab` would give."""
        criteria = self.spec.criteria.with_flags({"threshold": threshold})
        a, b = self._measure(
            [before, after], replace(self.spec, criteria=criteria, family=family), only
        ).values()
        pairs = [(summary, b[case]) for case, summary in a.items() if case in b]
        return judge(pairs, criteria.named_metric(), criteria.threshold_of, family)

    def _measure(self, commits: Sequence[str], spec: ExperimentSpec, only: Sequence[Case]) -> Measurements:
        """The commits are interleaved. One that does not build or run has no cases."""
        measurements: Measurements = {commit: {} for commit in commits}
        with ExitStack() as stack:
            sides = self._open(commits, only, stack)
            if len(sides) < 2:
                return measurements
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="benchctl-")), "result")
            side_specs = tuple(side.spec for side in sides.values())
            try:
                spec = replace(spec, sides=side_specs, out=folder, tolerates_refusals=True)
                measure(spec, list(sides.values()), self.observer)
            except UnloadableWorkload as error:
                self.failures |= dict.fromkeys(sides, str(error))
                return measurements
            summaries = {
                commit: summarise(read_folder(folder / side.name.lower()).in_memory())
                for commit, side in sides.items()
            }
        _stand_in_for_unaffected(list(summaries.values()))
        every_case = dict.fromkeys(summary.case for own in summaries.values() for summary in own)
        for commit, side in sides.items():
            measurements[commit] = {
                s.case: s
                for s in summaries[commit]
                if s.status == "ok" or s.is_unaffected or (self.keeps_timeouts and timeout_of(s))
            }
            reasons = {
                s.case: str(s.reason) for s in summaries[commit] if s.status != "ok" and not s.is_unaffected
            }
            if reasons:
                self.failures[commit] = list(reasons.values())[-1]
            if measurements[commit]:
                self._warn_of(side)
                for case in every_case.keys() - measurements[commit].keys():
                    reason = reasons.get(case, "it does not exist there")
                    self._dropped.setdefault(case, {})[commit[:8]] = reason
        return measurements

    def _warn_of(self, side: Side) -> None:
        for notice in side.notices():
            if not Kind.HARNESS_FROM_TREE.matches(notice):  # Nearly every old commit has that one.
                self.observer.warn(notice)

    def _open(self, commits: Sequence[str], only: Sequence[Case], stack: ExitStack) -> dict[str, Side]:
        """The sides go by their commits' names while they are built, and by letters in the result."""
        (template,), texts = self.spec.sides, tuple(map(exact_text, only))
        cases = texts if texts and all(texts) else template.cases
        specs = tuple(replace(template, name=commit[:8], revision=commit, cases=cases) for commit in commits)

        def note_failure(side: Side, reason: str) -> None:
            self.failures[str(side.spec.revision)] = reason

        opening = opened_sides(replace(self.spec, sides=specs), self._catalog, self.observer, note_failure)
        return {
            str(side.spec.revision): replace(side, spec=replace(side.spec, name=name))
            for side, name in zip(stack.enter_context(opening), side_names(), strict=False)
        }

    def notices(self) -> list[Notice]:
        """A commit at which nothing ran is skipped as a whole, which its caller reports."""
        notices = list(self.observer.notices)
        for case, reasons in sorted(self._dropped.items(), key=lambda item: item[0].name):
            commits, reason = listed(list(reasons)), next(iter(reasons.values())).partition("\n")[0]
            notices.append(Kind.CASE_DROPPED([case.name], name=case.name, commits=commits, reason=reason))
        return notices


def _stand_in_for_unaffected(summaries: Sequence[list[Summary]]) -> None:
    """A commit whose change cannot reach a case has the very trials of the commit before it."""
    for before, after in pairwise(summaries):
        by_case = {s.case: s for s in before if s.status != "skipped" or s.is_unaffected}
        after[:] = [by_case.get(s.case, s) if s.is_unaffected else s for s in after]


def exact_text(case: Case) -> str:
    """Returns the case as --case takes it, which is empty if there is only one case on each backend."""
    return case_text(case.params, [axis for axis in case.params if axis not in PLACE_AXES])
