"""Experiments whose sides are commits, for `bisect` and `history`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchctl.analysis.summary import Summary, summarise
from benchctl.analysis.verdicts import Outcome, judge
from benchctl.commands.ab import Timing
from benchctl.commands.compare import Criteria
from benchctl.common.errors import UsageError
from benchctl.common.notices import Notice
from benchctl.common.observer import Observer
from benchctl.common.records import Case, Trial
from benchctl.engine.experiment import Experiment, measure
from benchctl.engine.plan import UnloadableWorkload
from benchctl.engine.stopping import StoppingRule
from benchctl.formats.folders import read_folder
from benchctl.sides.builds import BuildFailed, has_extensions
from benchctl.sides.opening import opened_sides
from benchctl.sides.side import SideSpec
from benchctl.sides.snapshots import Making
from benchctl.spec.grammar import translate
from benchctl.spec.hydra_app import App
from benchctl.spec.overrides import Override
from benchctl.spec.selection import case_text
from benchctl.spec.settings import RESERVED_AXES
from benchctl.spec.shorthand import Word, arguments_of, spelled_out
from benchctl.storage.folder import side_names

Measurements = dict[str, dict[Case, Summary]]
"""The cases that ran, by commit."""


@dataclass
class _Quiet:
    """There are many small experiments, so each warning is given once, and none has a bar."""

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
    def __init__(
        self,
        app: App,
        words: Sequence[Word],
        making: Making,
        timing: Timing,
        criteria: Criteria,
        observer: Observer,
    ) -> None:
        self._app, self._making, self._timing, self.criteria = app, making, timing, criteria
        self.observer = _Quiet(observer)
        if (typed := translate(spelled_out(words, arguments_of(words), observer), is_sweep=False)).is_sweep:
            raise UsageError("this command makes no sweep; list an axis' values, as in suite.grid.n=1,2")
        self.out = typed.out
        self.overrides: list[Override] = [override for override in typed.for_hydra if override.key != "out"]
        self._spec = SideSpec(app.job_config(self.overrides), self.overrides)
        self.repeats = self._spec.settings.repeats
        self.failures: dict[str, str] = {}
        """Why a commit could not be built, or could not run a case."""

    def measure(self, commits: Sequence[str], rule: StoppingRule, only: Sequence[Case] = ()) -> Measurements:
        """In turns. A commit that does not build or run has no cases."""
        found: Measurements = {commit: {} for commit in commits}
        with ExitStack() as stack:
            sides, names = {}, side_names()
            for commit in commits:
                opening = opened_sides(
                    [self._spec_at(commit, only)], self._app.catalog, self._making, self.observer
                )
                try:
                    (side,) = stack.enter_context(opening)
                    sides[commit] = replace(side, spec=replace(side.spec, name=next(names)))
                    if side.origins and has_extensions(side.origins.own_tree):  # Unbuilt would be a step.
                        self._making = replace(self._making, must_build=True)
                except BuildFailed as failure:
                    self.failures[commit] = str(failure)
            if len(sides) < 2:
                return found
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="benchctl-")), "result")
            try:
                measure(
                    Experiment("commits", list(sides.values()), rule, folder, is_lenient=True), self.observer
                )
            except UnloadableWorkload as error:
                self.failures |= dict.fromkeys(sides, str(error))
                return found
            for commit, side in sides.items():
                for summary in summarise(read_folder(folder / side.name.lower()).in_memory()):
                    if summary.status == "ok":
                        found[commit][summary.case] = summary
                    else:
                        self.failures[commit] = str(summary.reason)
                if found[commit] and side.origins and side.origins.doubt:
                    self.observer.warn(side.origins.doubt)
        return found

    def verdicts(
        self,
        before: str,
        after: str,
        only: Sequence[Case] = (),
        threshold: float | None = None,
        family: int = 1,
    ) -> list[Outcome]:
        """As `ab` would give them."""
        criteria = replace(self.criteria, threshold=threshold or self.criteria.threshold)
        rule = self._timing.rule([self._spec], criteria, family)
        a, b = self.measure([before, after], rule, only).values()
        pairs = [(summary, b[case]) for case, summary in a.items() if case in b]
        return judge(pairs, criteria.named_metric(), criteria.threshold, family)

    def _spec_at(self, commit: str, only: Sequence[Case]) -> SideSpec:
        config, texts = self._spec.config, [exact_text(case) for case in only]
        if texts and all(texts):
            config = {**config, "suite": {**config["suite"], "cases": texts}}
        return replace(self._spec, config=config, name=commit[:8], revision=commit)


def exact_text(case: Case) -> str:
    """For --case. Empty if there is only one case on each backend."""
    return case_text(case.params, [axis for axis in case.params if axis not in RESERVED_AXES])
