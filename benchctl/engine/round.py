"""The workers of a round, and one trial of a case on each of its sides."""

import random
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from benchctl.common.protocol import Begin, Finish, Finished, Imports, ListImports, Sample, TrialFailure
from benchctl.common.records import Case, DeviceKey, TurnLength
from benchctl.engine import tuning
from benchctl.engine.launch.locks import DeviceLocks
from benchctl.engine.launch.open_trial import OpenTrial
from benchctl.engine.launch.pool import WorkerPool
from benchctl.engine.launch.worker import Worker
from benchctl.engine.plan import Plan, load_request, start_timeout_s
from benchctl.engine.stopping import Match
from benchctl.engine.turns import Turns
from benchctl.spec.settings import RESERVED_AXES


@dataclass(frozen=True)
class Placement:
    order: list[int]
    """The sides' positions. Going first may be worth something."""
    core: int | None
    """Cores differ, each with neighbours and free pages of its own. None where one cannot be chosen."""
    seed: int
    """For the order of the turns."""
    is_brisk: bool = False
    is_profiled: bool = False


@dataclass
class Ended:
    """The trials of one case's sides."""

    trials: dict[int, OpenTrial]
    length: TurnLength
    alone_s: dict[int, list[float]] = field(default_factory=dict)
    in_turns_s: dict[int, list[float]] = field(default_factory=dict)

    @property
    def called_s(self) -> float:
        """The least that it can have taken."""
        fields = (trial.end.fields for trial in self.trials.values() if isinstance(trial.end, Finished))
        return float(sum(own["first_call_seconds"] + sum(own["samples"]) for own in fields))

    @property
    def failure(self) -> str | None:
        return next(filter(None, (trial.failure for trial in self.trials.values())), None)


class Round(ExitStack):
    """Entered anew for each round, so that no two share a process."""

    def __init__(self, plans: Sequence[Plan], pool: WorkerPool, locks: DeviceLocks) -> None:
        super().__init__()
        self.plans, self.pool, self._locks = plans, pool, locks
        self._workers: dict[tuple[int, DeviceKey], Worker] = {}
        self._seen: set[tuple[int, Case]] = set()
        self._preloadable: set[tuple[str, ...]] = set()
        self._case_count = sum(len(plan.cases) - len(plan.unavailable) for plan in plans)
        self._start_s = 0.0

    def one_by_one(self, match: Match, placement: Placement, saves_in: Path | None = None) -> Ended:
        """Whole trials, as a lone side has them. With `saves_in`, only the outputs are wanted."""
        trials, order = {}, placement.order
        for side in order:
            trials[side] = trial = self._loaded(match, [side], in_turns=False)[side]
            settings = self.plans[side].side.settings
            warmup_s, sampling_s = (0, 0) if saves_in else (settings.warmup_s, settings.sampling_s)
            request = self._request(side, match[side], warmup_s, sampling_s, saves_in)
            request.profiles = placement.is_profiled
            self._begin(trial, side, match[side], request)
            trial.ask(Sample())
            trial.ask(Finish())
            self._retire({side: trial}, match, is_forced=len(order) > 1)
        return Ended(trials, "whole")

    def in_turns(
        self,
        match: Match,
        placement: Placement,
        length: TurnLength | None,
        saves_in: Path | None = None,
        is_rehearsal: bool = False,
    ) -> Ended:
        """Without a `length`, the shortest that will do.

        In a rehearsal each side is also timed alone: the first before the others are set up, and the
        others once it is gone.
        """
        started, first = time.monotonic(), placement.order[0]
        ended = Ended(self._loaded(match, placement.order, in_turns=True), length or "short")
        for side, trial in ended.trials.items():
            warmup_s = self._warmup_s(side)
            request = self._request(side, match[side], warmup_s, warmup_s, saves_in)
            request.in_turns, request.core, request.profiles = True, placement.core, placement.is_profiled
            self._begin(trial, side, match[side], request)
            if is_rehearsal and side == first:
                started += self._time_alone(ended, side)
        going = {side: trial for side, trial in ended.trials.items() if not trial.end}
        if any(trial.ready.is_slow for trial in going.values()):
            ended.length, is_rehearsal = "whole", False
            for trial in going.values():
                trial.ask(Sample(count=tuning.COMPARED_SAMPLES))
        elif going:
            turns = Turns(going)
            sampling_s = self._sampling_s(time.monotonic() - started, turns.longest_s, placement)
            if is_rehearsal and all(trial.ready.computes_alone for trial in going.values()):
                sampling_s = min(sampling_s, len(going) * tuning.BRIEFLY_ALONE_S[1])
            ended.length, rng = "long" if turns.must_be_long else ended.length, random.Random(placement.seed)
            ended.in_turns_s = turns.sample_for(sampling_s, ended.length == "long", rng)
            if not (length or turns.must_be_long or turns.short_turns_agree()):
                ended.length = "long"
                ended.in_turns_s = turns.sample_for(sampling_s, True, rng)
        for side, trial in ended.trials.items():
            if is_rehearsal and side != first:
                self._time_alone(ended, side)
            trial.ask(Finish())
            if is_rehearsal:
                self._retire({side: trial}, match)
        self._retire(ended.trials, match)
        return ended

    def fails_alone(self, match: Match, side: int, failed: OpenTrial) -> bool:
        """Given the same requests, since a failure may come only after so many calls."""
        if not failed.requests:
            return True
        trial = self._loaded(match, [side], in_turns=True)[side]
        begin, *others = failed.requests
        assert isinstance(begin, Begin)
        begin.saves_in = None
        trial.begin(begin)
        for request in (*others, Sample(count=1), Finish()):
            trial.ask(request)
        self._retire({side: trial}, match, is_forced=True)
        return bool(trial.failure)

    def _time_alone(self, ended: Ended, side: int) -> float:
        """Unpinned. Returns how long it took.

        Work in the background has to settle, through a warm-up like that of `run`. A call that does
        everything itself is timed at once, before the core can change its speed.
        """
        settings, trial, started = self.plans[side].side.settings, ended.trials[side], time.monotonic()
        if not trial.end:
            ready, sample_s = trial.ready, trial.ready.call_s * trial.ready.batch
            is_plain = ready.computes_alone and not (ready.has_python_threads or ready.on_gpu)
            lead_s, sampling_s = tuning.BRIEFLY_ALONE_S if is_plain else tuning.ALONE_S
            wanted = min(settings.sampling_s, sampling_s) / max(sample_s, 1e-3)
            count = max(int(wanted), tuning.COMPARED_SAMPLES if sample_s < tuning.ALONE_S[0] else 1)
            order = Sample(lead_s=min(settings.warmup_s, lead_s), count=count, is_kept=False)
            if sampled := trial.ask(order):
                ended.alone_s[side] = sampled.seconds
        return time.monotonic() - started

    def _loaded(self, match: Match, order: list[int], in_turns: bool) -> dict[int, OpenTrial]:
        """New workers start side by side. Nothing is being timed yet."""
        trials, new, started = {}, [], time.monotonic()
        for position in order:
            side, key = self.plans[position].side, (position, DeviceKey.of(match[position].params))
            if match[position] in self.plans[position].needing_own_process and key in self._workers:
                self._workers.pop(key).close()
            if key not in self._workers or not self._workers[key].alive:
                self._workers[key] = self.enter_context(self.pool.start(side.env))
                self._workers[key].tell(load_request(side, self.pool, *key[1], in_turns))
                new.append(position)
            trials[position] = OpenTrial(self._workers[key], side.settings.timeout_s)
        for position in new:
            loaded = trials[position].worker.answer(start_timeout_s(self.plans[position].side))
            if isinstance(loaded, TrialFailure):
                trials[position].end = loaded
                trials[position].worker.close()
            self._start_s = time.monotonic() - started
        return trials

    def _request(
        self, side: int, case: Case, warmup_s: float, sampling_s: float, saves_in: Path | None
    ) -> Begin:
        settings = self.plans[side].side.settings
        return Begin(
            point={axis: value for axis, value in case.params.items() if axis not in RESERVED_AXES},
            convert=case in self.plans[side].needing_conversion,
            warmup_s=warmup_s,
            sampling_s=sampling_s,
            slow_s=max(tuning.SLOW_CALL_S, settings.warmup_s, tuning.SLOW_SAMPLINGS * settings.sampling_s),
            timer=settings.timer,
            cache=settings.cache,
            skip_on_oom=settings.suite.skip_on_oom,
            saves_in=str(saves_in / str(side)) if saves_in else None,
        )

    def _begin(self, trial: OpenTrial, position: int, case: Case, request: Begin) -> None:
        plan = self.plans[position]
        trial.begin(request)
        if not trial.end:
            for info in trial.ready.other_devices:
                self._locks.hold([info])
                if DeviceKey.of(info) not in map(DeviceKey.of, plan.devices):
                    plan.devices.append(info)
        # By now it has made its late imports too.
        if trial.worker.alive and (plan.side.origins or (position, case) not in self._seen):
            self._seen.add((position, case))
            imports = trial.worker.ask(ListImports(), start_timeout_s(plan.side))
            if isinstance(imports, Imports):
                plan.module_files.update(imports.files)
                self._preloadable.add(tuple(imports.preloadable))
                if len(self._seen) == self._case_count:
                    self.pool.parents.add(list(self._preloadable))
                if plan.side.origins:
                    plan.side.origins.check(imports)
        if plan.side.origins and plan.side.target.is_command:
            env = plan.side.env
            plan.side.origins.check_command(
                str(case.params["command"]), str(env.folder), env.variables["PATH"]
            )

    def _warmup_s(self, position: int) -> float:
        side, affordable_s = self.plans[position].side, tuning.WARMUP_PER_START * self._start_s
        if side.settings.isolation == "round":  # A process's start is shared among its cases.
            affordable_s /= len(self.plans[position].cases)
        if "warmup" in side.spec.chosen_keys:
            return side.settings.warmup_s
        return min(side.settings.warmup_s, max(tuning.LEAST_WARMUP_S, affordable_s))

    def _sampling_s(self, prepared_s: float, sample_s: float, placement: Placement) -> float:
        """For all sides together."""
        sides = [plan.side for plan in self.plans]
        asked_s = sum(side.settings.sampling_s for side in sides)
        if any("sampling" in side.spec.chosen_keys for side in sides) or placement.is_profiled:
            return asked_s
        stretched_s = min(tuning.WANTED_SAMPLES * sample_s, tuning.LONGEST_STRETCH_S)
        in_proportion_s = prepared_s * (
            tuning.BRISK_SAMPLING_PER_START if placement.is_brisk else tuning.SAMPLING_PER_START
        )
        least_s = tuning.LEAST_SAMPLING_S * len(sides) / 2
        return min(asked_s, max(least_s, stretched_s, in_proportion_s))

    def _retire(self, trials: dict[int, OpenTrial], match: Match, is_forced: bool = False) -> None:
        """A failure may have left the process broken: its CUDA context, say."""
        spent = [
            self._workers.pop((side, DeviceKey.of(match[side].params)), trial.worker)
            for side, trial in trials.items()
            if is_forced
            or trial.failure
            or self.plans[side].side.settings.isolation == "trial"
            or match[side] in self.plans[side].needing_own_process
        ]
        for worker in spent:
            worker.hang_up()
        for worker in spent:
            worker.close()
