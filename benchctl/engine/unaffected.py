"""Finds the cases that a change between revisions cannot have affected. Any doubt has a case measured."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, pairwise
from pathlib import Path

from benchctl.analysis.comparison import casts_doubt
from benchctl.common.notices import Kind
from benchctl.common.protocol import Finished, TakeTrace, Trace
from benchctl.common.records import Reach
from benchctl.engine import machine, tuning
from benchctl.engine.brief_runs import begin_briefly, finish_together, live_long, times_agree, with_progress
from benchctl.engine.designs.pair import Pair
from benchctl.engine.matching import Match
from benchctl.engine.plan import Plan
from benchctl.engine.round_workers import RoundWorkers
from benchctl.reach.difference import Difference, difference_between, shown
from benchctl.reach.encounters import Encounters
from benchctl.sides.side import Side
from benchctl.spec.experiment import ExperimentSpec
from benchctl.spec.targets import CommandTarget, CompiledTarget

Reaches = dict[int, Reach]
"""For each side but the first, this says how the change from the side before it may reach the case."""

_UNREACHED, _FAILS = Reach("none"), Reach("unknown", ("a side fails or skips in a brief run",))


def may_leave_out(spec: ExperimentSpec) -> bool:
    """Only sides that differ in nothing but their revision do the same work where their code is the same."""
    first, *later = spec.sides
    return (
        bool(later)
        and all(side.is_like(first) for side in later)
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
            found = [_unknown("a warning leaves in doubt which code is run")] * len(shared)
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
    difference = difference_between(a.origins.snapshot, b.origins.snapshot)
    if difference.links:
        return [_unknown(f"the link {shown(min(difference.links))} has changed")] * len(matches)
    if isinstance(a.target, CommandTarget | CompiledTarget):
        for side, case in chain.from_iterable(match.items() for match in matches):
            workers.check_command(side, case)
        unfollowed = _unknown("benchctl cannot see which code a program runs")
        return [unfollowed if difference.files else _UNREACHED] * len(matches)
    if not difference.files and all(_is_as_committed(workers.plans[side]) for side in sides):
        return [_UNREACHED] * len(matches)
    say("Running each case briefly, to find those that the change can reach")
    with workers.round():
        return _TracedRuns(sides, difference, workers).reaches(with_progress(matches, say), len(matches))


def _is_as_committed(plan: Plan) -> bool:
    """Tells whether the side's benchmark files are unedited, and have imported code of its own revision.

    All sides get the working tree's benchmark files, so their snapshots may be alike despite an edit. Only a
    run then shows whether the edit has broken them, or whether they hold the code that was to be compared.
    """
    origins, files = plan.side.origins, map(Path, plan.module_files.values())
    is_edited = any(map(Kind.HARNESS_FROM_TREE.matches, plan.side.known_notices))
    return bool(origins and not is_edited and any(map(origins.is_own_code, files)))


def _unknown(why: str) -> Reach:
    return Reach("unknown", (why,))


class _TracedRuns:
    """Runs each case briefly on two sides under a tracer, to see whether it meets what differs in them."""

    def __init__(self, sides: Mapping[int, Side], difference: Difference, workers: RoundWorkers) -> None:
        self._workers = workers
        self._encounters = {
            position: Encounters(side.origins.snapshot, side.origins.harness_files, difference)
            for position, side in sides.items()
            if side.origins
        }
        # Two cores of a shared host can differ more than two sides do, so the sides take turns on one.
        self._core = max(chain(*machine.physical_cores()), default=None)
        self._known_workers: set[str] = set()
        self._on_import: Reach | None = None
        self._is_tainted = False
        """A case has met the change in the present processes."""

    def reaches(self, matches: Iterable[Match], count: int) -> list[Reach]:
        reaches = []
        for match in matches:
            while not (reach := self._run(match)):
                self._workers.start_afresh()
                self._is_tainted = False
            if self._on_import:
                return [self._on_import] * count
            reaches.append(reach)
        beside = next(filter(None, (side.changed_beside() for side in self._encounters.values())), None)
        return [beside if beside and reach == _UNREACHED else reach for reach in reaches]

    def _run(self, match: Match) -> Reach | None:
        """Returns None if only new processes can tell."""
        pair = Pair(self._workers, match, list(match), is_interleaved=True)
        for side, trial in pair.running.items():
            if trial.worker.name not in self._known_workers and (trace := self._trace_of(pair, side)):
                self._known_workers.add(trial.worker.name)
                self._on_import = self._on_import or self._encounters[side].met_on_import(trace)
        if self._on_import:
            return self._on_import
        begin_briefly(pair, 0, self._core)
        traces = self._traces(pair, pair.running)
        met = self._met(traces)
        reach = met or (self._from_calls(pair, match, traces) if len(traces) == len(match) else _FAILS)
        finish_together(pair)
        met_later = self._met(traces := self._traces(pair, pair.trials))
        met = met or met_later
        for encounters in self._encounters.values():
            encounters.end_case(met)
        self._is_tainted |= bool(met)
        has_finished = len(traces) == len(match) and all(
            isinstance(t.end, Finished) for t in pair.trials.values()
        )
        return met or (reach if has_finished else _FAILS)

    def _from_calls(self, pair: Pair, match: Match, traces: Mapping[int, Trace]) -> Reach | None:
        """Decides on a case whose traced calls have not met the change, or returns None to run it afresh.

        A case with a short path to the change is measured. One with a longer path first makes as many calls
        as the verdict `same` would need, which shows whether a rare call takes that path.
        """
        leads = (self._encounters[side].ahead_of(trace) for side, trace in traces.items())
        lead = min(filter(None, leads), default=None)
        if lead and lead.steps <= tuning.NEAR_PATH_STEPS:
            return Reach("path", (lead.change,))
        if not all(trace.is_fresh for trace in traces.values()) and self._may_be_misled(match, bool(lead)):
            return None
        # An edited comment moves a function's line, so only the number of functions in each file counts.
        if len({tuple(file for file, _ in trace.functions) for trace in traces.values()}) > 1:
            return _unknown("the sides run different functions")
        if not times_agree(pair):
            return _unknown("the sides' times differed in a brief run")
        if lead:
            live_long(pair)
        return _UNREACHED

    def _may_be_misled(self, match: Match, has_path: bool) -> bool:
        """An earlier case may have left the result of changed code in a fixture or a cache, or have chosen
        another path. Tests that share fixtures meet such choices under their own tool as well.
        """
        plans = self._workers.plans
        is_as_own_tool = all(
            plans[s].scopes_of(case) and plans[s].shares_process(case) for s, case in match.items()
        )
        return self._is_tainted or (has_path and not is_as_own_tool)

    def _met(self, traces: Mapping[int, Trace]) -> Reach | None:
        met = [self._encounters[side].met_in_case(trace) for side, trace in traces.items()]
        return next(filter(None, met), None)

    def _traces(self, pair: Pair, sides: Iterable[int]) -> dict[int, Trace]:
        return {side: trace for side in sides if (trace := self._trace_of(pair, side))}

    def _trace_of(self, pair: Pair, side: int) -> Trace | None:
        worker = pair.trials[side].worker
        reply = worker.ask(TakeTrace(), tuning.START_TIMEOUT_S) if worker.alive else None
        return reply if isinstance(reply, Trace) else None
