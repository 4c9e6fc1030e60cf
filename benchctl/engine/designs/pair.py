"""The phases of a case's trials on its sides. Each design is a list of these."""

import time
from collections.abc import Mapping, Sequence

from benchctl.common.protocol import Begin, Finish, Sample
from benchctl.engine import tuning
from benchctl.engine.designs import pacing
from benchctl.engine.designs.design import Extras, Placement
from benchctl.engine.launch.open_trial import OpenTrial
from benchctl.engine.matching import Match
from benchctl.engine.round_workers import RoundWorkers


class Pair:
    """Making a pair loads its sides' workers. A "pair" may have one side, or more than two."""

    def __init__(
        self, workers: RoundWorkers, match: Match, sides: Sequence[int], is_interleaved: bool = False
    ) -> None:
        self._workers, self._match, self._made_at = workers, match, time.monotonic()
        self.trials = workers.load({side: match[side] for side in sides}, is_interleaved)

    @property
    def age_s(self) -> float:
        return time.monotonic() - self._made_at

    @property
    def running(self) -> dict[int, OpenTrial]:
        return {side: trial for side, trial in self.trials.items() if not trial.end}

    @property
    def can_take_turns(self) -> bool:
        return bool(self.running) and not any(trial.ready.is_slow for trial in self.running.values())

    def begin_whole(self, side: int, extras: Extras) -> None:
        keys = self._workers.plans[side].side.keys
        self.begin(side, self.request(side, keys.warmup_s, keys.sampling_s, extras))

    def begin_interleaved(self, side: int, placement: Placement, extras: Extras) -> None:
        self.begin(side, self.interleaved_request(side, placement, extras))

    def interleaved_request(self, side: int, placement: Placement, extras: Extras) -> Begin:
        warmup_s = pacing.warmup_s(self._workers, side)
        request = self.request(side, warmup_s, warmup_s, extras)
        request.in_turns, request.core = True, placement.core
        return request

    def set_up_together(self, requests: Mapping[int, Begin]) -> None:
        for side, request in requests.items():
            self.trials[side].start_set_up(request)
        for side in requests:
            self.trials[side].await_set_up()

    def warm_up(self, side: int) -> None:
        """Only one side does this at a time, since a first call may tune a kernel by timing it."""
        self.trials[side].warm_up()
        self._workers.note_begun(side, self._match[side], self.trials[side])

    def begin(self, side: int, request: Begin) -> None:
        """The worker sets the workload up, makes its first call and warms it up."""
        self.trials[side].begin(request)
        self._workers.note_begun(side, self._match[side], self.trials[side])

    def request(self, side: int, warmup_s: float, sampling_s: float, extras: Extras) -> Begin:
        plan, case = self._workers.plans[side], self._match[side]
        keys = plan.side.keys
        return Begin(
            point=plan.point_of(case),
            convert=case in plan.needing_conversion,
            warmup_s=warmup_s,
            sampling_s=sampling_s,
            slow_s=max(tuning.SLOW_CALL_S, keys.warmup_s, tuning.SLOW_SAMPLINGS * keys.sampling_s),
            keeps_own_timeout="timeout" not in plan.side.spec.chosen_keys,
            timer=keys.timer,
            cache=keys.cache,
            skip_on_oom=plan.side.suite.skip_on_oom,
            profiles=extras.profile,
            reports_waits=len(self._workers.plans) > 1,
            max_saved_values=extras.max_saved_values,
            output_folder=str(extras.output_folder / str(side)) if extras.output_folder else None,
        )

    def sample_whole(self, side: int, placement: Placement) -> None:
        if placement.is_long_lived:
            self.trials[side].extend_timeout(tuning.LONG_LIFE_TIMEOUT_S)
        self.trials[side].ask(Sample(until_long_lived=placement.is_long_lived))

    def sample_briefly(self) -> None:
        for trial in self.running.values():
            trial.ask(Sample(count=tuning.COMPARED_SAMPLES))

    def finish(self, *sides: int) -> None:
        """The worker checks the output, tears the workload down and reports the trial."""
        for side in sides:
            self.trials[side].ask(Finish())

    def release(self, *sides: int) -> None:
        """Ends the workers that cannot serve another case. A failure may have broken a CUDA context."""
        plans = self._workers.plans
        self.discard(
            *(s for s in sides if self.trials[s].failure or not plans[s].shares_process(self._match[s]))
        )

    def discard(self, *sides: int) -> None:
        self._workers.end({side: self._match[side] for side in sides})
