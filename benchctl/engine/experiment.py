"""`measure` takes an `ExperimentSpec` to a result folder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from benchctl.common.heartbeat import heartbeat
from benchctl.common.notices import Kind
from benchctl.common.observer import Observer, Standing
from benchctl.common.records import Status, Trial
from benchctl.engine import recording
from benchctl.engine.agenda import Agenda, agenda_of
from benchctl.engine.launch.locks import DeviceLocks
from benchctl.engine.launch.pool import WorkerPool, worker_pool
from benchctl.engine.matching import Match
from benchctl.engine.plan import Plan
from benchctl.engine.planning import make_plans, slow_starts
from benchctl.engine.resume import EarlierTrials, earlier_sides, is_complete
from benchctl.engine.round_workers import RoundWorkers
from benchctl.engine.runner import Runner
from benchctl.engine.schedule import Schedule, scopes_of
from benchctl.engine.stages import Stages
from benchctl.engine.stopping import Trials, stopping_rule
from benchctl.sides.side import Side, interpreters_of
from benchctl.spec.experiment import ExperimentSpec
from benchctl.storage import folder as storage


@dataclass
class Progress:
    """This is filled in as the experiment goes, so that a caller knows where an interrupted one lies."""

    folder: Path | None = None
    has_failed_fast: bool = False
    was_resumed: bool = False


def measure(
    spec: ExperimentSpec, sides: Sequence[Side], observer: Observer, progress: Progress | None = None
) -> Path:
    earlier = earlier_sides(spec, sides)
    if len(sides) == 1 and (stored := earlier[0].stored) and is_complete(earlier, sides):
        return _conclude_again(stored.folder, sides[0], observer)
    with worker_pool(sides) as pool:
        with heartbeat(observer.say, lambda: "importing and listing the benchmarks"):
            agenda = agenda_of(spec, make_plans(spec, sides, pool))
        # What cannot be resumed here is refused before the wait for a device.
        plans = agenda.after(earlier).plans
        notices = [notice for plan in plans for notice in plan.notices]
        if len(plans) == 1 and not earlier[0].stored:
            notices += slow_starts(plans[0])
        for notice in dict.fromkeys(notices):
            observer.warn(notice)
        with DeviceLocks(spec.secrets.scrub(spec.title), observer) as locks:
            locks.hold(device for plan in plans for device in plan.devices)
            return _record(spec, agenda, pool, locks, observer, progress or Progress())


def _record(
    spec: ExperimentSpec,
    agenda: Agenda,
    pool: WorkerPool,
    locks: DeviceLocks,
    observer: Observer,
    progress: Progress,
) -> Path:
    sides = [plan.side for plan in agenda.plans]
    with ExitStack() as stack:
        if spec.out and spec.may_resume:
            stack.enter_context(storage.sole_writer(spec.out, observer.say))
        # The folder is read again, since another run may have added to it while this one waited.
        earlier = earlier_sides(spec, sides)
        progress.was_resumed = any(side.stored for side in earlier)
        agenda = agenda.after(earlier)
        if spec.out and is_complete(earlier, sides):
            return spec.out
        plans, matches, seed = agenda.plans, agenda.matches, earlier[0].seed_or(sides[0].keys.seed)
        runner: Runner | Stages
        if len(sides) == 1:
            runner, standing = _lone_runner(agenda, earlier[0], seed, pool, locks), None
        else:
            runner = Stages(agenda, earlier, seed, pool, locks, observer)
            standing = runner.standing
        note_step = stack.enter_context(heartbeat(observer.say, lambda: spec.secrets.scrub(runner.activity)))
        measured = stack.enter_context(closing(runner.trials()))
        pairs = chain(_not_run(matches, plans, earlier), measured)
        if any(side.origins for side in sides):
            # The first trials show whether each side imports its own code. If not, no folder is left.
            pairs = chain(list(islice(pairs, 1)), pairs)

        folder = spec.out or storage.next_unused()
        first_cases = (next(iter(match.values())) for match in matches)
        trials_left = earlier[0].trials_left(first_cases, stopping_rule(spec, len(matches)).least_rounds)
        if progress.was_resumed:
            observer.say(f"Resuming {folder}: {_work_done(standing, earlier[0], sum(trials_left.values()))}")
        if not spec.may_resume:
            stack.enter_context(storage.sole_writer(folder, observer.say))
        recordings = []
        for side, plan in enumerate(plans):
            if spec.may_resume and not earlier[side].stored:
                storage.drop_empty_claim(folder / plan.side.name.lower())
            fields = agenda.manifest_fields(side)
            recordings.append(
                stack.enter_context(
                    recording.Recording(folder, spec, plan, seed, earlier[side], observer, fields)
                )
            )
        progress.folder = folder

        observer.say(interpreters_of(sides))
        # The warning comes only with the result, which is too late to save the wait.
        if spec.arguments and any(map(Kind.SAME_SIDES.matches, sides[0].known_notices)):
            observer.say("Nothing sets A and B apart, so this will measure only the machine's noise")
        report = stack.enter_context(observer.watch(spec.title, trials_left, earlier[0].count, standing))
        for trials in pairs:
            note_step()
            for side, trial in trials.items():  # A pair is stored whole before anything else is done.
                recordings[side].append(trial)
            for side, trial in trials.items():
                report(trial, sides[side].name)
        progress.has_failed_fast = any(side_recording.has_failed_fast for side_recording in recordings)
        if progress.has_failed_fast:
            return folder
        if spec.profile:
            observer.say("Profiling")
            for side, trial in chain.from_iterable(trials.items() for trials in runner.profiled_trials()):
                note_step()
                recordings[side].append_profile(trial)
        for side_recording in recordings:
            side_recording.complete(pool)
    return folder


def _lone_runner(
    agenda: Agenda, earlier: EarlierTrials, seed: int, pool: WorkerPool, locks: DeviceLocks
) -> Runner:
    """A lone side skips the rounds that it has had. Its unavailable cases keep their place in the order."""
    spec, (plan,) = agenda.spec, agenda.plans
    matches = [{} if match[0] in plan.unavailable else match for match in agenda.matches]
    schedule = Schedule(
        matches, stopping_rule(spec, len(matches)), earlier, seed, scopes_of(agenda.matches, [plan])
    )
    workers = RoundWorkers([plan], agenda.runnable_matches, pool, locks, spec.criteria.check_outputs)
    return Runner(spec, schedule, workers, earlier.elapsed_s)


def _work_done(standing: Callable[[], Standing] | None, earlier: EarlierTrials, trials_left: int) -> str:
    if standing:
        cases_done, case_count, *_ = standing()
        return f"{cases_done} of {case_count} cases done"
    return f"{'1 trial' if earlier.count == 1 else f'{earlier.count} trials'} done, {trials_left} to go"


def _not_run(
    matches: Sequence[Match], plans: Sequence[Plan], earlier: Sequence[EarlierTrials]
) -> Iterator[Trials]:
    """Yields a trial for each case whose backend does not work here, or whose side cannot be loaded."""
    for match in matches:
        for side, case in match.items():
            if (reason := plans[side].unavailable.get(case)) and not earlier[side].has(case, 0):
                status: Status = "failed" if plans[side].has_failed else "skipped"
                yield {side: Trial(case=case, status=status, reason=reason)}


def _conclude_again(folder: Path, side: Side, observer: Observer) -> Path:
    """A kill may have come between the last manifest and the document."""
    observer.say(f"{folder} is already complete")
    with storage.sole_writer(folder, observer.say):
        storage.drop_drafts(folder)
        recording.write_document(folder, side.document, observer)
    return folder
