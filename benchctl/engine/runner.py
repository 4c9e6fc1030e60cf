"""Carries out the schedule: gives each visit to its case's design, and turns the result into trials."""

import os
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchctl.analysis import first_calls
from benchctl.common.errors import is_out_of_memory
from benchctl.common.protocol import TrialFailure
from benchctl.engine import core_waits, memory_probe, tuning, waves
from benchctl.engine.designs.alone import Alone
from benchctl.engine.designs.design import NO_EXTRAS, Extras, PairResult
from benchctl.engine.designs.interference import DesignChoice, InterferenceCheck
from benchctl.engine.designs.interleaved import Interleaved
from benchctl.engine.designs.one_at_a_time import OneAtATime
from benchctl.engine.outputs.check import OutputCheck
from benchctl.engine.outputs.finding import Finding
from benchctl.engine.outputs.verified import Verified
from benchctl.engine.round_workers import RoundWorkers
from benchctl.engine.schedule import Schedule, Visit
from benchctl.engine.stopping import CaseProgress, Trials
from benchctl.spec.experiment import ExperimentSpec
from benchctl.storage.journal import trial_from_fields

_FIELDS_WITH_TEXT = ("reason", "traceback", "metrics", "outputs_reason", "turns", "notices", "timer_note")
_STARTING = "starting processes, which import the benchmarks"


class Runner:
    def __init__(
        self, spec: ExperimentSpec, schedule: Schedule, workers: RoundWorkers, elapsed_s: float
    ) -> None:
        self._spec, self._schedule, self._workers = spec, schedule, workers
        self._began_at = time.monotonic() - elapsed_s
        self._is_lone = len(spec.sides) == 1
        self.activity = _STARTING
        """This says what is under way, for whoever is kept waiting."""
        # Pairs cancel the drift that the probe would show, so only a lone side needs it.
        self._probe = memory_probe.MemoryProbe() if self._is_lone else None
        self._choices: dict[int, DesignChoice] = {}
        self._outputs: dict[int, dict[int, Finding]] = {}
        self._references = schedule.first_cases
        mark = os.urandom(4).hex()
        self._pair_names = (f"{mark}-{serial}" for serial in count())

    def trials(self) -> Generator[Trials, None, None]:
        """Yields each pair's trials as they end."""
        for visits in self._schedule.rounds():
            self._prepare_fork_servers(visits)
            with self._workers.round():
                for visit in visits:
                    for trials in self._visit_with_wave(visit, len(visits)):
                        yield trials
                        if self._fails_fast(trials):
                            return
                closing_began = time.monotonic()
            for visit in visits:
                visit.case.spent_s += (time.monotonic() - closing_began) / len(visits)

    def profiled_trials(self) -> Iterator[Trials]:
        for visits in self._schedule.profiled_rounds():
            self._workers.pool.fork_servers.prepare()
            with self._workers.round():
                for visit in visits:
                    yield self._measure(visit, next(self._pair_names), Extras(profile=True))

    def _prepare_fork_servers(self, visits: Sequence[Visit]) -> None:
        began, self.activity = time.monotonic(), _STARTING
        if visits:
            self._workers.pool.fork_servers.prepare()
        took_s = time.monotonic() - began
        for visit in visits:
            visit.case.spent_s += took_s / len(visits)
            visit.case.excused_s += took_s / len(visits)

    def _visit_with_wave(self, visit: Visit, visit_count: int) -> Iterator[Trials]:
        """The first visit may start a wave, whose further pairs then follow at once."""
        schedule, case = self._schedule, visit.case
        yield from self._visit(visit, visit_count)
        while (
            self._workers.wave and case.is_comparable and visit.position in schedule.rule.due(schedule.cases)
        ):
            yield from self._visit(schedule.visit_to(visit.position), visit_count)
        began = time.monotonic()
        self._workers.end_wave()
        case.spent_s += time.monotonic() - began

    def _start_wave(self, visit: Visit) -> None:
        case, choice, began = visit.case, self._choices.get(visit.position), time.monotonic()
        if self._workers.wave is not None or not choice or case.is_mirrored or not case.is_comparable:
            return
        count = min(
            self._schedule.rule.pairs_ahead(case), waves.room_for_pairs(self._workers, case.match, choice)
        )
        if count > 1:
            placements = self._schedule.placements(visit.position, count, case.independent_pairs - 1)
            if not waves.start_wave(self._workers, case.match, placements):
                self._choices[visit.position] = replace(choice, start_s=0)
            case.spent_s += time.monotonic() - began

    def _visit(self, visit: Visit, visit_count: int) -> Iterator[Trials]:
        """Measures one independent pair of a case, and then its mirror and any further cheap pairs.

        They are named NAME/0, NAME/1 and so on, and the analysis counts one NAME as one observation.
        """
        case = visit.case
        case.independent_pairs += 1
        if self._is_lone:
            yield self._measure(visit, None)
            return
        name, spent_before_s = next(self._pair_names), case.spent_s
        while True:
            has_ended_in_check = self._choose_design(visit)
            self._start_wave(visit)
            trials = self._measure(visit, f"{name}/0")
            order = [side for side in visit.placement.order if side in case.match]
            visit = replace(visit, placement=replace(visit.placement, order=order))
            if not (has_ended_in_check and case.is_comparable):
                break
            # One side has failed during the check, so those that are left start afresh without it.
            del self._choices[visit.position]
            case.rounds_done = 0
            yield {side: trial for side, trial in trials.items() if side not in case.match}
        is_in_wave = self._workers.wave is not None
        if case.rounds_done == 1 and not is_in_wave:
            case.is_mirrored = self._is_worth_mirroring(case, trials)
        visit = replace(visit, placement=replace(visit.placement, is_long_lived=False))
        for number in count(1):
            needs_mirror = case.is_mirrored and number % 2
            is_cheap = self._is_cheap_beside_its_server(visit, visit_count * (case.spent_s - spent_before_s))
            if is_in_wave or not (case.is_comparable and (needs_mirror or is_cheap)):
                break
            yield self._schedule.rule.review(case, trials, may_stop=False)
            trials = self._measure(visit, f"{name}/{number}")
        yield self._schedule.rule.review(case, trials, may_stop=True)

    def _is_cheap_beside_its_server(self, visit: Visit, round_s: float) -> bool:
        """Further pairs from a fork server add no observation, but make its one observation more precise."""
        rule, server_s = self._schedule.rule, self._workers.pool.fork_servers.start_s
        return (
            round_s < tuning.ROUND_PER_SERVER_START * server_s
            and visit.case.independent_pairs > rule.least_rounds
            and rule.has_time_left(visit.case, self._schedule.cases)
        )

    def _choose_design(self, visit: Visit) -> bool:
        """Checks a case's interference and outputs, once. Returns whether a trial ended in the check."""
        match = visit.case.match
        if visit.position in self._choices or len(match) == 1:
            return False
        criteria = self._spec.criteria
        if self._spec.verifies and (reference := self._references.get(visit.position)):
            least_rounds, seed = self._schedule.rule.least_rounds, visit.placement.turn_seed
            design = Verified(self._workers, reference, criteria, least_rounds, seed)
            design.count_earlier_checks(visit.case.latest)
            self._choices[visit.position] = DesignChoice(design)
            return False
        # A harness's program has ended before the next turn begins, so nothing is left to disturb that.
        plans = self._workers.plans
        if all(plans[side].runs_harness(case) for side, case in match.items()):
            self._choices[visit.position] = DesignChoice(Interleaved(self._workers, "short"))
            return False
        self.activity = f"checking that the sides of {visit.case_name} do not disturb each other"
        with TemporaryDirectory(prefix="benchctl-", ignore_cleanup_errors=True) as scratch:
            outputs = OutputCheck(self._workers, match, visit.placement, Path(scratch), criteria)
            choice = InterferenceCheck(self._workers, match, visit.placement).choose_design(outputs.extras())
            if choice.interference:  # What disturbed the times may have spoilt the outputs.
                outputs.forget_saved()
            has_ended = bool(choice.result and not choice.result.is_ok)
            self._outputs[visit.position] = {} if has_ended else outputs.findings()
        self._choices[visit.position] = choice
        self._workers.pool.fork_servers.prepare()  # The check has shown what the set-up imports.
        return has_ended

    def _is_worth_mirroring(self, case: CaseProgress, trials: Trials) -> bool:
        """A mirror is a second pair straight after the first, and placed like it.

        Some pages of memory are faster than others, and a system hands out first those that were freed
        last. So the mirror's sides get each other's pages, and the difference cancels between the two.
        """
        resident_bytes = max((rss.after or 0 for trial in trials.values() for rss in trial.rss), default=0)
        allowance_s = self._schedule.rule.allowance_s(self._schedule.cases)
        return (
            all(side.keys.isolation == "trial" for side in self._spec.sides)
            and resident_bytes >= tuning.LEAST_BYTES_TO_MIRROR
            and tuning.FEWEST_PAIRS_TO_MIRROR * (case.spent_s - case.excused_s) < allowance_s
        )

    def _measure(self, visit: Visit, pair_name: str | None, extras: Extras = NO_EXTRAS) -> Trials:
        self.activity = f"setting up or timing {visit.case_name}"
        for _ in range(tuning.MOST_ATTEMPTS):
            started = time.monotonic()
            result = self._attempt(visit, extras)
            suspensions = [trial.worker.was_suspended() for trial in result.trials.values()]
            if not any(suspensions):
                break
        fields = {side: self._fields(visit, result, side) for side in visit.case.match}
        took_s = max(time.monotonic() - started, result.called_s)
        queued_s = core_waits.settle(list(fields.values()))
        shared = {
            "round": visit.case.rounds_done,
            "pair": pair_name,
            "started_s": started - self._began_at,
            "duration_s": took_s,
        }
        trials = {
            side: trial_from_fields(case, fields[side] | shared) for side, case in visit.case.match.items()
        }
        visit.case.count(trials, took_s)
        visit.case.excuse(took_s, queued_s, len(trials) if visit.placement.is_long_lived else 0)
        self._isolate_first_calls(trials)
        return trials

    def _isolate_first_calls(self, trials: Trials) -> None:
        """A first call that does the work can be compared only in a process that no other case has warmed."""
        if not self._is_lone and any(map(first_calls.did_the_work, trials.values())):
            for side, trial in trials.items():
                self._workers.plans[side].needing_own_process.add(trial.case)

    def _attempt(self, visit: Visit, extras: Extras) -> PairResult:
        match, placement = visit.case.match, visit.placement
        choice = self._choices.get(visit.position)
        if choice and choice.result:
            self._choices[visit.position] = replace(choice, result=None)
            return choice.result
        if not choice or len(match) == 1:
            return Alone(self._workers).measure(match, placement, extras)
        result = choice.design.measure(match, placement, extras)
        if result.failures and self._workers.wave is not None:
            self._workers.end_wave()
            self._choices[visit.position] = replace(choice, start_s=0)
            if any(map(is_out_of_memory, result.failures.values())):  # The other pairs may have held it.
                result = choice.design.measure(match, placement, extras)
        if isinstance(choice.design, Interleaved):
            check = InterferenceCheck(self._workers, match, placement)
            if failures := check.failures_from_interleaving(choice.design, result):
                choice = self._choices[visit.position] = DesignChoice(OneAtATime(self._workers), failures)
                return choice.design.measure(match, placement, extras)
        return result

    def _fields(self, visit: Visit, result: PairResult, side: int) -> dict[str, Any]:
        trial = result.trials[side]
        assert trial.end
        if isinstance(trial.end, TrialFailure):
            fields = dict(vars(trial.end))
        else:
            fields = {**trial.end.fields, "status": "ok"}
            fields["queued_s"] = max(fields["queued_total_s"] - trial.worker.queued_s, 0)
            trial.worker.queued_s = fields["queued_total_s"]
            if self._probe:
                fields["conditions"]["probes"][memory_probe.NAME] = self._probe.seconds()
            if len(result.trials) > 1:
                interference = self._choices[visit.position].interference.get(side, {})
                position = list(result.trials).index(side)
                fields["turns"] = {"length": result.turn_length, "position": position, **interference}
            if finding := self._outputs.get(visit.position, {}).get(side):
                fields |= finding.fields()
        fields |= result.findings.get(side, {})
        hidden = {
            name: self._spec.secrets.scrub(fields[name]) for name in _FIELDS_WITH_TEXT if name in fields
        }
        return {**fields, **hidden, "process": trial.worker.name}

    def _fails_fast(self, trials: Trials) -> bool:
        sides = self._spec.sides
        return any(trial.status == "failed" and sides[side].keys.fail_fast for side, trial in trials.items())
