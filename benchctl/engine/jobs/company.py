"""Runs the jobs, and tells which of their cases showed no change and so need not be measured again alone."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from typing import Any

from benchctl.analysis import looks
from benchctl.analysis.summary import Summary
from benchctl.common.observer import Standing
from benchctl.common.reaper import OWN_GROUP, python_command
from benchctl.common.records import Case, Trial
from benchctl.engine.jobs.job import Assignment, Measured
from benchctl.engine.launch.pool import WorkerPool
from benchctl.engine.launch.worker import marked
from benchctl.engine.matching import Match
from benchctl.engine.stopping import Trials


class Company:
    def __init__(self, whole: Assignment, cores: Sequence[frozenset[int]], job_count: int) -> None:
        """The cases of `whole` are dealt out in turn, so that neighbours, which cost alike, are spread."""
        self._whole, share = whole, len(cores) // job_count
        self._jobs = [
            replace(
                whole,
                plans=[replace(plan, side=replace(plan.side, document=None)) for plan in whole.plans],
                matches=whole.matches[number::job_count],
                processors=frozenset().union(*cores[number * share :][:share]),
            )
            for number in range(job_count)
        ]
        self._trials: dict[tuple[int, Case], list[Trial]] = {}
        for side, trials in enumerate(whole.earlier):
            for trial in trials:
                self._trials.setdefault((side, trial.case), []).append(trial)
        self._standings: dict[object, Standing] = {}
        self.settled: list[Match] = []
        """Nothing was found in these cases. A job that has died leaves all of its cases unsettled."""

    def standing(self) -> Standing:
        standings = self._standings.values()
        left_s = max((standing.left_s for standing in standings), default=0)
        done, unclear = sum(s.cases_done for s in standings), sum(s.unclear_count for s in standings)
        return Standing(done, len(self._whole.matches), left_s, True, unclear)

    def trials(self, pool: WorkerPool) -> Iterator[Trials]:
        with ExitStack() as stack:
            running: list[Any] = [stack.enter_context(_started(pool)) for _ in self._jobs]
            for connection, job in zip(running, self._jobs, strict=True):
                with suppress(OSError):  # Reading from a job that has died ends it.
                    connection.send(job)
            while running:
                for connection in wait(running):
                    message = _next_message(connection)
                    if not isinstance(message, Measured):
                        running.remove(connection)
                        self.settled += filter(self._shows_nothing, message.undisturbed if message else ())
                        continue
                    self._standings[connection] = message.standing
                    trials = {side: replace(t, jobs=len(self._jobs)) for side, t in message.trials.items()}
                    for side, trial in trials.items():
                        self._trials.setdefault((side, trial.case), []).append(trial)
                    yield trials

    def _shows_nothing(self, match: Match) -> bool:
        """Tells whether the case's trials show no sign of a change.

        The case is judged as if it were the only one. The correction for many cases only widens its
        interval, so the final verdict cannot show a change either.
        """
        criteria = self._whole.spec.criteria
        summaries = {
            side: Summary(case, "ok", None, self._trials[side, case]) for side, case in match.items()
        }
        outcomes = looks.outcomes_between(summaries, criteria.named_metric(), criteria.threshold_of, 1)
        return not any(o.verdict in ("slower", "faster") or looks.is_beyond(o) for o in outcomes.values())


def _next_message(connection: Any) -> Any:
    with suppress(EOFError, OSError):
        return connection.recv()
    return None


@contextmanager
def _started(pool: WorkerPool) -> Iterator[Connection]:
    """A job bears the pool's mark, so it cannot outlive the engine. Its own workers cannot outlive it."""
    ours, theirs = Pipe()
    with theirs:
        process = subprocess.Popen(
            [*python_command(sys.executable, "engine.jobs.job", "serve_job"), str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env={**os.environ, **marked(pool.new_name())},
            **OWN_GROUP,
        )
    with ours, process:
        try:
            yield ours
        finally:
            process.kill()
