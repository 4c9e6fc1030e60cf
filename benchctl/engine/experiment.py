"""`measure` takes an `ExperimentSpec` to a result folder."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from benchctl.common.observer import Observer
from benchctl.common.records import Trial
from benchctl.engine import recording
from benchctl.engine.launch.locks import DeviceLocks
from benchctl.engine.launch.pool import WorkerPool, worker_pool
from benchctl.engine.matching import Match, match_cases
from benchctl.engine.plan import Plan
from benchctl.engine.planning import make_plans, slow_starts
from benchctl.engine.resume import EarlierTrials, earlier_trials
from benchctl.engine.round_workers import RoundWorkers
from benchctl.engine.runner import Runner
from benchctl.engine.schedule import Schedule
from benchctl.engine.stopping import Trials, stopping_rule
from benchctl.sides.side import Side, interpreters_of
from benchctl.spec.experiment import ExperimentSpec
from benchctl.storage import folder as storage


@dataclass
class Progress:
    """This is filled in as the experiment goes, so that a caller knows where an interrupted one lies."""

    folder: Path | None = None
    has_failed_fast: bool = False


def measure(
    spec: ExperimentSpec, sides: Sequence[Side], observer: Observer, progress: Progress | None = None
) -> Path:
    earlier = _earlier(spec, sides)
    if earlier.stored and earlier.is_complete(sides[0].keys.repeats):
        return _conclude_again(earlier.stored.folder, sides[0], observer)
    with worker_pool(sides) as pool:
        plans = make_plans(spec, sides, pool)
        # What cannot be paired, or resumed here, is refused before the wait for a device.
        remaining = [earlier.plan_for(plan) for plan in plans]
        match_cases(remaining, spec)
        notices = [notice for plan in plans for notice in plan.notices]
        if len(plans) == 1 and not earlier.stored:
            notices += slow_starts(plans[0])
        for notice in dict.fromkeys(notices):
            observer.warn(notice)
        with DeviceLocks(spec.secrets.scrub(spec.title), observer) as locks:
            locks.hold(device for plan in remaining for device in plan.devices)
            return _record(spec, plans, pool, locks, observer, progress or Progress())


def _record(
    spec: ExperimentSpec,
    plans: Sequence[Plan],
    pool: WorkerPool,
    locks: DeviceLocks,
    observer: Observer,
    progress: Progress,
) -> Path:
    sides = [plan.side for plan in plans]
    with ExitStack() as stack:
        if spec.out and spec.may_resume:
            stack.enter_context(storage.sole_writer(spec.out, observer.say))
        earlier = _earlier(spec, sides)  # Another run may have added to the folder while this one waited.
        if spec.out and earlier.is_complete(sides[0].keys.repeats):
            return spec.out
        plans = [earlier.plan_for(plan) for plan in plans]
        matches, seed = match_cases(plans, spec), earlier.seed_or(sides[0].keys.seed)
        rule = stopping_rule(spec, len(matches))
        scopes = [plans[min(match)].scopes_of(match[min(match)]) for match in matches]
        schedule = Schedule([_available(match, plans) for match in matches], rule, earlier, seed, scopes)
        workers = RoundWorkers(plans, pool, locks, is_seeded=spec.criteria.check_outputs)
        runner = Runner(spec, schedule, workers, earlier.elapsed_s)
        measured = stack.enter_context(closing(runner.trials()))
        pairs = chain(_not_run(matches, plans), measured)
        if any(side.origins for side in sides):
            # The first trials show whether each side imports its own code. If not, no folder is left.
            pairs = chain([next(pairs)], pairs)

        folder = spec.out or storage.next_unused()
        trials_left = earlier.trials_left(
            (next(iter(match.values())) for match in matches), rule.least_rounds
        )
        if earlier.stored:
            done = "1 trial done" if earlier.count == 1 else f"{earlier.count} trials done"
            observer.say(f"Resuming {folder}: {done}, {sum(trials_left.values())} to go")
        elif spec.may_resume:
            storage.drop_empty_claim(folder)
        else:
            stack.enter_context(storage.sole_writer(folder, observer.say))
        recordings = [
            stack.enter_context(recording.Recording(folder, spec, plan, schedule, earlier, observer))
            for plan in plans
        ]
        progress.folder = folder

        observer.say(interpreters_of(sides))
        standing = schedule.standing if len(plans) > 1 else None
        report = stack.enter_context(observer.watch(spec.title, trials_left, earlier.count, standing))
        for side, trial in chain.from_iterable(trials.items() for trials in pairs):
            recordings[side].append(trial)
            report(trial, sides[side].name)
        progress.has_failed_fast = any(side_recording.has_failed_fast for side_recording in recordings)
        if progress.has_failed_fast:
            return folder
        if spec.profile:
            observer.say("profiling")
            for side, trial in chain.from_iterable(trials.items() for trials in runner.profiled_trials()):
                recordings[side].append_profile(trial)
        for side_recording in recordings:
            side_recording.complete(pool)
    return folder


def _available(match: Match, plans: Sequence[Plan]) -> Match:
    return {side: case for side, case in match.items() if case not in plans[side].unavailable}


def _not_run(matches: Sequence[Match], plans: Sequence[Plan]) -> Iterator[Trials]:
    """Yields a trial for each case whose backend does not work here, or whose side cannot be loaded."""
    for match in matches:
        for side, case in match.items():
            if reason := plans[side].unavailable.get(case):
                yield {
                    side: Trial(
                        case=case, status="failed" if plans[side].has_failed else "skipped", reason=reason
                    )
                }


def _earlier(spec: ExperimentSpec, sides: Sequence[Side]) -> EarlierTrials:
    if not spec.out:
        return EarlierTrials()
    earlier = earlier_trials(spec.out, sides[0]) if spec.may_resume else EarlierTrials()
    if not (spec.may_resume and (spec.out / storage.JOURNAL).exists()):
        storage.refuse_results_in(spec.out, *(side.document.file_name for side in sides if side.document))
    return earlier


def _conclude_again(folder: Path, side: Side, observer: Observer) -> Path:
    """A kill may have come between the last manifest and the document."""
    observer.say(f"{folder} is already complete")
    with storage.sole_writer(folder, observer.say):
        storage.drop_drafts(folder)
        recording.write_document(folder, side.document, observer)
    return folder
