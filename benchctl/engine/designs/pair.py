"""The phases of a case's trials on its sides. Each design is a list of these."""

import shutil
import sysconfig
import time
from collections.abc import Mapping, Sequence

from benchctl.common.protocol import Begin, Finish, Sample, WarmUp
from benchctl.common.records import Case
from benchctl.engine import tuning
from benchctl.engine.designs import pacing
from benchctl.engine.designs.design import Extras, Placement
from benchctl.engine.launch.open_trial import OpenTrial, ask_together
from benchctl.engine.matching import Match
from benchctl.engine.round_workers import RoundWorkers


class Pair:
    """Making a pair loads its sides' workers. A "pair" may have one side, or more than two."""

    def __init__(
        self, workers: RoundWorkers, match: Match, sides: Sequence[int], is_interleaved: bool = False
    ) -> None:
        self._workers, self._match, self._made_at = workers, match, time.monotonic()
        self.trials = workers.load({side: match[side] for side in sides}, is_interleaved)
        # A pair from a wave was started earlier, so its share of that time counts towards its age.
        self._made_at -= 0 if workers.wave is None else workers.wave.start_s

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
        return interleaved_request(self._workers, side, self._match[side], placement, extras)

    def set_up_together(self, requests: Mapping[int, Begin]) -> None:
        """`warm_up` then makes each side's first call alone, since that may tune a kernel by timing it."""
        for request in requests.values():
            request.pauses_after_set_up = True
        ask_together([(self.trials[side], request) for side, request in requests.items()])

    def begin_together(self, requests: Mapping[int, Begin]) -> None:
        ask_together([(self.trials[side], request) for side, request in requests.items()])
        for side in requests:
            self._workers.note_begun(side, self._match[side], self.trials[side])

    def warm_up(self, side: int) -> None:
        self.trials[side].ask(WarmUp())
        self._workers.note_begun(side, self._match[side], self.trials[side])

    def begin(self, side: int, request: Begin) -> None:
        """The worker sets the workload up, makes its first call and warms it up."""
        self.trials[side].begin(request)
        self._workers.note_begun(side, self._match[side], self.trials[side])

    def request(self, side: int, warmup_s: float, sampling_s: float, extras: Extras) -> Begin:
        return _request(self._workers, side, self._match[side], warmup_s, sampling_s, extras)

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


def interleaved_request(
    workers: RoundWorkers, side: int, case: Case, placement: Placement, extras: Extras
) -> Begin:
    warmup_s = pacing.warmup_s(workers, side)
    request = _request(workers, side, case, warmup_s, warmup_s, extras)
    request.in_turns, request.core = True, placement.core
    return request


def _request(
    workers: RoundWorkers, side: int, case: Case, warmup_s: float, sampling_s: float, extras: Extras
) -> Begin:
    plan = workers.plans[side]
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
        native_profiler=shutil.which("py-spy", path=sysconfig.get_path("scripts"))
        if extras.profile
        else None,
        reports_waits=len(workers.plans) > 1,
        max_saved_values=extras.max_saved_values,
        output_folder=str(extras.output_folder / str(side)) if extras.output_folder else None,
    )
