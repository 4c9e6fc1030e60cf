"""Carries out a plan: round by round, one trial at a time."""

import statistics
import time
from collections.abc import Generator
from contextlib import ExitStack
from typing import Any, Self

from benchctl.records import Case, Trial
from benchctl.running import probe
from benchctl.running.plan import Plan, load, place_of, rounds, trial_arguments
from benchctl.running.resuming import Finished
from benchctl.running.settings import Settings
from benchctl.running.workers import Crew, Reply, Worker
from benchctl.storage.journal import trial_from_fields


def run_trials(
    settings: Settings, plan: Plan, crew: Crew, seed: int, finished: Finished | None = None
) -> Generator[Trial, None, None]:
    """Yield each trial that is not `finished`, as it ends. A case that is skipped once is not tried again."""
    finished = finished or Finished()
    began, memory_probe = time.monotonic() - finished.elapsed_s, probe.MemoryProbe()
    skipped = set(plan.unavailable)
    for case, reason in plan.unavailable.items():
        yield Trial(case=case, status="skipped", reason=reason)
    for number, order in enumerate(rounds(plan.cases, settings.repeats, seed)):
        with _Round(settings, plan, crew) as current:
            for case in order:
                if case in skipped or finished.has(case, number):
                    continue
                started = time.monotonic()
                reply = current.measure(case)
                if reply["status"] == "ok":
                    reply["conditions"]["probes"][probe.NAME] = memory_probe.seconds()
                times = {"started_s": started - began, "duration_s": time.monotonic() - started}
                trial = trial_from_reply(case, reply, round=number, **times)
                yield trial
                if trial.status == "skipped":
                    skipped.add(case)
                elif trial.status == "failed" and settings.fail_fast:
                    return
                # A failure may have left the process broken: its CUDA context, say.
                if trial.status == "failed" or settings.isolation == "trial":
                    current.retire(case)


def trial_from_reply(case: Case, reply: Reply, **fields: Any) -> Trial:
    if reply["status"] == "ok":
        fields["seconds"] = statistics.median(reply["samples"])
    return trial_from_fields(case, {**reply, **fields})


class _Round:
    """The workers of one round: one for each backend and device at a time."""

    def __init__(self, settings: Settings, plan: Plan, crew: Crew) -> None:
        self._settings, self._plan, self._crew = settings, plan, crew
        self._workers: dict[tuple[str, str], Worker] = {}

    def measure(self, case: Case) -> Reply:
        settings, place = self._settings, place_of(case)
        worker = self._workers.get(place)
        if worker is None or not worker.alive:
            if worker:
                worker.close()
            worker = self._workers[place] = self._crew.start()
            loaded = load(worker, self._crew, settings, *place)
            if loaded["status"] != "ok":
                worker.close()
                return {**loaded, "process": worker.name}
        arguments = trial_arguments(settings, self._plan, case)
        reply = worker.ask("trial", settings.timeout_s, sampling_s=settings.sampling_s, **arguments)
        return {**reply, "process": worker.name}

    def retire(self, case: Case) -> None:
        self._workers[place_of(case)].close()
        del self._workers[place_of(case)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        stack = ExitStack()
        for worker in self._workers.values():
            stack.push(worker)
        stack.__exit__(*error)
