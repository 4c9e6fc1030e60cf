"""Finds the cases that a change between revisions cannot have affected. Any doubt has a case measured."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from benchctl.analysis.comparison import casts_doubt
from benchctl.common.protocol import Finished, TakeTrace, Trace
from benchctl.common.records import Reach
from benchctl.engine import tuning
from benchctl.engine.brief_runs import begin_briefly, finish_together, times_agree, with_progress
from benchctl.engine.designs.pair import Pair
from benchctl.engine.matching import Match
from benchctl.engine.round_workers import RoundWorkers
from benchctl.reach.difference import Difference, difference_between, shown
from benchctl.reach.encounters import Encounters
from benchctl.sides.side import Side
from benchctl.spec.experiment import ExperimentSpec
from benchctl.spec.targets import CommandTarget

Reaches = dict[int, Reach]
"""Each side of a case but the first has how its change from the side before it may reach the case."""

_UNREACHED = Reach("none")


def may_leave_out(spec: ExperimentSpec) -> bool:
    """Only sides that differ in nothing but their revision do the same work where their code is the same."""
    first, *later = spec.sides
    are_alike = all(
        replace(side, name=first.name, label=first.label, overrides=first.overrides, revision=first.revision)
        == first
        for side in later
    )
    return (
        bool(later)
        and are_alike
        and any(side.revision for side in spec.sides)
        and not spec.timing.measures_all
    )


def reaches_of(matches: Sequence[Match], workers: RoundWorkers, say: Callable[[str], None]) -> list[Reaches]:
    """`workers` must be traced ones."""
    reaches: list[Reaches] = [{} for _ in matches]
    plans = workers.plans
    for before, after in pairwise(range(len(plans))):
        shared = {
            position: {side: match[side] for side in (before, after)}
            for position, match in enumerate(matches)
            if all(side in match and match[side] not in plans[side].broken for side in (before, after))
        }
        sides = {side: plans[side].side for side in (before, after)}
        found = _between(sides, list(shared.values()), workers, say) if shared else []
        if any(casts_doubt(notice) for plan in plans for notice in plan.side.notices()):
            found = [_unknown("a warning leaves in doubt which code they run")] * len(shared)
        for position, reach in zip(shared, found, strict=True):
            reaches[position][after] = reach
    return reaches


def _between(
    sides: Mapping[int, Side], matches: Sequence[Match], workers: RoundWorkers, say: Callable[[str], None]
) -> list[Reach]:
    a, b = sides.values()
    assert a.origins and b.origins
    if a.env.layer_python != b.env.layer_python:
        return [_unknown("the sides have different dependencies")] * len(matches)
    if not (difference := difference_between(a.origins.snapshot, b.origins.snapshot)).files:
        return [_UNREACHED] * len(matches)
    if difference.links:
        return [_unknown(f"the link {shown(min(difference.links))} has changed")] * len(matches)
    if isinstance(a.target, CommandTarget):
        return [_unknown("they are programs, whose code cannot be followed")] * len(matches)
    say("Running each case briefly, to find those that the change can reach")
    with workers.round():
        return _Survey(sides, difference, workers).reaches(with_progress(matches, say), len(matches))


def _unknown(why: str) -> Reach:
    return Reach("unknown", (why,))


class _Survey:
    def __init__(self, sides: Mapping[int, Side], difference: Difference, workers: RoundWorkers) -> None:
        self._workers = workers
        self._encounters = {
            position: Encounters(side.origins.snapshot, side.origins.harness_files, difference)
            for position, side in sides.items()
            if side.origins
        }
        self._known_workers: set[str] = set()
        self._on_import: Reach | None = None

    def reaches(self, matches: Iterable[Match], count: int) -> list[Reach]:
        """A case that has met the change may leave its result in a fixture or a cache, where a later case
        finds it without running any changed code. So only processes that never met it can clear a case.
        """
        runs, has_met_change = [], False
        for match in matches:
            run = self._run(match)
            if has_met_change and not isinstance(run, Reach):
                self._workers.start_afresh()
                run = self._run(match)
            if self._on_import:
                return [self._on_import] * count
            has_met_change = isinstance(run, Reach)
            runs.append(run)
        return [run if isinstance(run, Reach) else next(self._ahead_of(run), _UNREACHED) for run in runs]

    def _run(self, match: Match) -> Reach | dict[int, Trace]:
        """Returns how the case has met the change, or else each side's trace."""
        pair = Pair(self._workers, match, list(match), is_interleaved=True)
        for side, trial in pair.running.items():
            if trial.worker.name not in self._known_workers and (trace := self._trace_of(pair, side)):
                self._known_workers.add(trial.worker.name)
                self._on_import = self._on_import or self._encounters[side].met_on_import(trace)
        if self._on_import:
            return self._on_import
        begin_briefly(pair, 0, tuning.ONLY_TRACED_CALL_S)
        agree = len(pair.running) == len(match) and times_agree(pair)
        finish_together(pair)
        traces = {side: trace for side in match if (trace := self._trace_of(pair, side))}
        met = [self._encounters[side].met_in_case(trace) for side, trace in traces.items()]
        if reach := next(filter(None, met), None):
            return reach
        if len(traces) < len(match) or not all(isinstance(t.end, Finished) for t in pair.trials.values()):
            return _unknown("they fail or are skipped on a side")
        # An edited comment moves a function's line, so only the number of functions in each file counts.
        if len({tuple(file for file, _ in trace.functions) for trace in traces.values()}) > 1:
            return _unknown("the sides run different functions")
        return traces if agree else _unknown("the sides' times differed in a brief run")

    def _trace_of(self, pair: Pair, side: int) -> Trace | None:
        worker = pair.trials[side].worker
        reply = worker.ask(TakeTrace(), tuning.START_TIMEOUT_S) if worker.alive else None
        return reply if isinstance(reply, Trace) else None

    def _ahead_of(self, traces: Mapping[int, Trace]) -> Iterator[Reach]:
        return filter(None, (self._encounters[side].ahead_of(trace) for side, trace in traces.items()))
