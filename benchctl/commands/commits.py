"""Experiments whose sides are commits, for `bisect` and `history`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchctl.analysis.summary import Summary, summarise
from benchctl.analysis.timeouts import timeout_of
from benchctl.analysis.verdicts import Outcome, judge
from benchctl.common.notices import Notice
from benchctl.common.observer import Observer
from benchctl.common.records import Case, Trial
from benchctl.engine.experiment import measure
from benchctl.engine.planning import UnloadableWorkload
from benchctl.formats.folders import read_folder
from benchctl.sides.builds import BuildFailed
from benchctl.sides.opening import opened_sides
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

    def say(self, message: str) -> None:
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
        criteria = replace(self.spec.criteria, threshold=threshold or self.spec.criteria.threshold)
        a, b = self._measure(
            [before, after], replace(self.spec, criteria=criteria, family=family), only
        ).values()
        pairs = [(summary, b[case]) for case, summary in a.items() if case in b]
        return judge(pairs, criteria.named_metric(), criteria.threshold, family)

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
            for commit, side in sides.items():
                for summary in summarise(read_folder(folder / side.name.lower()).in_memory()):
                    if summary.status == "ok" or (self.keeps_timeouts and timeout_of(summary)):
                        measurements[commit][summary.case] = summary
                    if summary.status != "ok":
                        self.failures[commit] = str(summary.reason)
                if measurements[commit]:
                    for notice in side.notices():
                        self.observer.warn(notice)
        return measurements

    def _open(self, commits: Sequence[str], only: Sequence[Case], stack: ExitStack) -> dict[str, Side]:
        (template,), texts = self.spec.sides, tuple(map(exact_text, only))
        cases = texts if texts and all(texts) else template.cases
        sides, names = {}, side_names()
        for commit in commits:
            side_spec = replace(template, name=commit[:8], revision=commit, cases=cases)
            try:
                (side,) = stack.enter_context(
                    opened_sides(replace(self.spec, sides=(side_spec,)), self._catalog, self.observer)
                )
            except BuildFailed as failure:
                self.failures[commit] = str(failure)
            else:
                sides[commit] = replace(side, spec=replace(side_spec, name=next(names)))
        return sides


def exact_text(case: Case) -> str:
    """Returns the case as --case takes it, which is empty if there is only one case on each backend."""
    return case_text(case.params, [axis for axis in case.params if axis not in PLACE_AXES])
