"""A job is a process that measures some of an experiment's cases, as the engine itself would."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from multiprocessing.connection import Connection

from benchctl.common.observer import Standing
from benchctl.common.records import Trial
from benchctl.engine.launch.pool import worker_pool
from benchctl.engine.matching import Match
from benchctl.engine.plan import Plan
from benchctl.engine.round_workers import RoundWorkers
from benchctl.engine.runner import Runner
from benchctl.engine.schedule import comparison_schedule
from benchctl.engine.stopping import Trials
from benchctl.spec.experiment import ExperimentSpec


@dataclass(frozen=True)
class Assignment:
    spec: ExperimentSpec
    plans: Sequence[Plan]
    matches: Sequence[Match]
    case_count: int
    """This many cases share one chance of a false alarm."""
    seed: int
    earlier: Sequence[Sequence[Trial]]
    """Each side has the trials that an interrupted comparison has measured in company."""
    elapsed_s: float
    processors: frozenset[int]
    scratch: str


@dataclass(frozen=True)
class Measured:
    trials: Trials
    standing: Standing


@dataclass(frozen=True)
class Done:
    undisturbed: list[Match]
    """These cases have had all their pairs, and none of those showed a failure or any interference."""


def serve_job() -> None:
    with Connection(int(sys.argv[-1])) as engine:
        job: Assignment = engine.recv()
        os.sched_setaffinity(0, job.processors)  # The workers inherit it.
        schedule = comparison_schedule(
            job.spec, job.plans, job.matches, job.case_count, job.seed, job.earlier
        )
        undisturbed = dict(enumerate(job.matches))
        positions = {item: at for at, match in undisturbed.items() for item in match.items()}
        with worker_pool([plan.side for plan in job.plans], job.scratch) as pool:
            pool.fork_servers.add([modules for plan in job.plans for modules in plan.preloadable])
            workers = RoundWorkers(job.plans, job.matches, pool, None, job.spec.criteria.check_outputs)
            with closing(Runner(job.spec, schedule, workers, job.elapsed_s).trials()) as pairs:
                for trials in pairs:
                    side, trial = next(iter(trials.items()))
                    case = schedule.cases[position := positions[side, trial.case]]
                    is_undisturbed = position in undisturbed and all(map(_is_undisturbed, trials.values()))
                    # Whatever is found here has to be found again alone, so it needs no more pairs here.
                    if case.has_changed or not is_undisturbed:
                        case.match = {}
                        undisturbed.pop(position, None)
                    if is_undisturbed:
                        engine.send(Measured(trials, schedule.standing()))
        unfinished = schedule.rule.due(schedule.cases)  # With fail_fast, a failure ends the job early.
        engine.send(Done([match for position, match in undisturbed.items() if position not in unfinished]))


def _is_undisturbed(trial: Trial) -> bool:
    return (
        trial.status == "ok"
        and trial.outputs != "different"
        and not (trial.turns and trial.turns.length == "whole")
    )
