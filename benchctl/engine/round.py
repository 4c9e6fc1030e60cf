"""The workers of a round, and one trial of a case on each of its sides."""

import random
import statistics
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from benchctl.config.settings import RESERVED_AXES
from benchctl.engine import probe, tuning
from benchctl.engine.plan import Plan, load_request, start_timeout_s
from benchctl.engine.pool import Worker, WorkerPool
from benchctl.engine.stopping import CaseProgress, Match, Trials
from benchctl.engine.turns import OpenTrial, Turns
from benchctl.protocol import Begin, Finish, Imports, ListImports, Refusal, Sample
from benchctl.records import Case, DeviceKey, Trial
from benchctl.storage.journal import trial_from_fields


@dataclass(frozen=True)
class Placement:
    order: list[int]
    """The sides' positions. Going first may be worth something."""
    core: int | None
    """Cores differ, each with neighbours and free pages of its own. None where one cannot be chosen."""
    seed: int
    """For the order of the turns."""


class Round(ExitStack):
    """Entered anew for each round, so that no two share a process."""

    def __init__(self, plans: Sequence[Plan], pool: WorkerPool, elapsed_s: float) -> None:
        super().__init__()
        self._plans, self._pool, self._began = plans, pool, time.monotonic() - elapsed_s
        self._in_turns = len(plans) > 1
        self._probe = None if self._in_turns else probe.MemoryProbe()  # Turns cancel what it would show.
        self._workers: dict[tuple[int, DeviceKey], Worker] = {}
        self._start_s = 0.0

    def measure(self, case: CaseProgress, placement: Placement, pair: str | None) -> Trials:
        match, started = case.match, time.monotonic()
        trials = self._loaded(match, placement.order)
        for side, trial in trials.items():
            self._begin(trial, self._plans[side], match[side], placement.core)
        if going := {side: trial for side, trial in trials.items() if not trial.end}:
            self._sample(going, case, placement, time.monotonic() - started)
        for trial in trials.values():
            trial.ask(Finish())
        self._retire(trials, match)
        fields = {side: self._fields(trial) for side, trial in trials.items()}
        took_s = time.monotonic() - started
        shared = {
            "round": case.rounds_done,
            "pair": pair,
            "started_s": started - self._began,
            "duration_s": took_s,
        }
        found = {side: trial_from_fields(match[side], fields[side] | shared) for side in match}
        _count(case, found, took_s)
        return found

    def _loaded(self, match: Match, order: list[int]) -> dict[int, OpenTrial]:
        """New workers start side by side. Nothing is being timed yet."""
        trials, new, started = {}, [], time.monotonic()
        for position in order:
            side, key = self._plans[position].side, (position, DeviceKey.of(match[position].params))
            if key not in self._workers or not self._workers[key].alive:
                self._workers[key] = self.enter_context(self._pool.start(side.env))
                self._workers[key].tell(load_request(side, *key[1], self._in_turns))
                new.append(position)
            trials[position] = OpenTrial(self._workers[key], side.settings.timeout_s)
        for position in new:
            loaded = trials[position].worker.answer(start_timeout_s(self._plans[position].side))
            if isinstance(loaded, Refusal):
                trials[position].end = loaded
                trials[position].worker.close()
            self._start_s = time.monotonic() - started
        return trials

    def _begin(self, trial: OpenTrial, plan: Plan, case: Case, core: int | None) -> None:
        side, settings = plan.side, plan.side.settings
        warmup_s = settings.warmup_s
        if self._in_turns and "warmup" not in side.spec.chosen_keys:
            warmup_s = min(warmup_s, max(tuning.LEAST_WARMUP_S, tuning.WARMUP_PER_START * self._start_s))
        trial.begin(
            Begin(
                point={axis: value for axis, value in case.params.items() if axis not in RESERVED_AXES},
                convert=case in plan.needing_conversion,
                warmup_s=warmup_s,
                sampling_s=warmup_s if self._in_turns else settings.sampling_s,
                timer=settings.timer,
                cache=settings.cache,
                skip_on_oom=settings.suite.skip_on_oom,
                in_turns=self._in_turns,
                core=core if self._in_turns else None,
            )
        )
        if side.origins and trial.worker.alive:  # By now it has made its late imports too.
            imports = trial.worker.ask(ListImports(), start_timeout_s(side))
            if isinstance(imports, Imports):
                side.origins.check(imports)

    def _sample(
        self, going: dict[int, OpenTrial], case: CaseProgress, placement: Placement, prepared_s: float
    ) -> None:
        if not self._in_turns:
            going[0].ask(Sample())
            return
        on_gpu = any(own.params["device"] != "cpu" for own in case.match.values())
        turns = Turns(going, on_gpu)
        if case.is_disturbed is None:
            case.is_disturbed = turns.disturb_each_other()
        turns.sample_for(
            self._sampling_s(prepared_s, turns.longest_s), case.is_disturbed, random.Random(placement.seed)
        )

    def _sampling_s(self, prepared_s: float, sample_s: float) -> float:
        """For all sides together."""
        sides = [plan.side for plan in self._plans]
        asked_s = sum(side.settings.sampling_s for side in sides)
        if any("sampling" in side.spec.chosen_keys for side in sides):
            return asked_s
        stretched_s = min(tuning.WANTED_SAMPLES * sample_s, tuning.LONGEST_STRETCH_S)
        return min(asked_s, max(tuning.LEAST_SAMPLING_S, stretched_s, tuning.SAMPLING_PER_START * prepared_s))

    def _retire(self, trials: dict[int, OpenTrial], match: Match) -> None:
        """A failure may have left the process broken: its CUDA context, say."""
        spent = [
            self._workers.pop((side, DeviceKey.of(match[side].params)))
            for side, trial in trials.items()
            if trial.has_failed or self._plans[side].side.settings.isolation == "trial"
        ]
        for worker in spent:
            worker.hang_up()
        for worker in spent:
            worker.close()

    def _fields(self, trial: OpenTrial) -> dict[str, Any]:
        assert trial.end
        if isinstance(trial.end, Refusal):
            return {**vars(trial.end), "process": trial.worker.name}
        fields = trial.end.fields
        if self._probe:
            fields["conditions"]["probes"][probe.NAME] = self._probe.seconds()
        seconds = statistics.median(fields["samples"])
        return {**fields, "status": "ok", "seconds": seconds, "process": trial.worker.name}


def _count(case: CaseProgress, trials: dict[int, Trial], took_s: float) -> None:
    """A side that has skipped a case does not try it again."""
    case.rounds_done += 1
    case.spent_s += took_s
    case.match = {side: trial.case for side, trial in trials.items() if trial.status != "skipped"}
    case.has_failed |= any(trial.status == "failed" for trial in trials.values())
