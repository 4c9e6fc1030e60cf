"""An experiment is cases, sides and a stopping rule. `measure` takes it to a result folder."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from benchctl.analysis.pairing import pair_cases
from benchctl.analysis.summary import Summary
from benchctl.common.observer import Observer
from benchctl.common.records import Case
from benchctl.engine import recording, resume
from benchctl.engine.launch.locks import DeviceLocks
from benchctl.engine.launch.pool import WorkerPool, worker_pool
from benchctl.engine.plan import Plan, make_plans, slow_starts
from benchctl.engine.round import Round
from benchctl.engine.rounds import Rounds
from benchctl.engine.stopping import Match, StoppingRule
from benchctl.sides.side import Side
from benchctl.storage import folder as storage


@dataclass(frozen=True)
class Experiment:
    title: str
    sides: Sequence[Side]
    """A lone side writes into the folder, and several each into a folder within it."""
    rule: StoppingRule
    out: Path | None
    varied: Sequence[str] = ()
    """The axes that set the sides apart, if they have them. Cases are paired across these."""
    ignored: Sequence[str] = ()
    may_resume: bool = False
    checks_outputs: bool = False
    """Even where the sides get different arguments."""
    profiles: bool = False
    is_lenient: bool = False


def lone_experiment(side: Side, out: Path | None, may_resume: bool = False, title: str = "") -> Experiment:
    rule = StoppingRule(side.settings.repeats)
    return Experiment(side.settings.suite.name + title, [side], rule, out, may_resume=may_resume)


@dataclass
class Outcome:
    """Filled in as the experiment goes, so that a caller knows where an interrupted one lies."""

    folder: Path | None = None
    has_failed_fast: bool = False


def measure(experiment: Experiment, observer: Observer, outcome: Outcome | None = None) -> Path:
    outcome, finished = outcome or Outcome(), _earlier(experiment)
    if finished.stored and finished.is_complete(experiment.rule.least_rounds):
        return _conclude_again(finished.stored.folder, experiment, observer)
    with worker_pool(experiment.sides) as pool:
        plans = make_plans(experiment.sides, pool, experiment.is_lenient)
        # What cannot be paired, or resumed here, is refused before the wait for a device.
        wanted = [finished.plan_for(plan) for plan in plans]
        _matches(wanted, experiment)
        is_new_run = len(plans) == 1 and not finished.stored
        for notice in dict.fromkeys(chain(*(p.notices for p in plans), slow_starts(plans[0]) * is_new_run)):
            observer.warn(notice)
        with DeviceLocks(experiment.title, observer) as locks:
            locks.hold(chain(*(plan.devices for plan in wanted)))
            return _record(experiment, plans, pool, locks, observer, outcome)


def _earlier(experiment: Experiment) -> resume.Finished:
    out = experiment.out
    finished = (
        resume.earlier(out, experiment.sides[0]) if out and experiment.may_resume else resume.Finished()
    )
    if out and not (experiment.may_resume and (out / storage.JOURNAL).exists()):
        storage.refuse_results_in(
            out, *(side.document.file_name for side in experiment.sides if side.document)
        )
    return finished


def _conclude_again(folder: Path, experiment: Experiment, observer: Observer) -> Path:
    """A kill may have come between the last manifest and the document."""
    observer.say(f"{folder} is already complete")
    with storage.sole_writer(folder, observer.say):
        storage.drop_drafts(folder)
        recording.write_document(folder, experiment.sides[0].document, observer)
    return folder


def _matches(plans: Sequence[Plan], experiment: Experiment) -> list[Match]:
    """Each later side's cases join the first side's, with which they are compared."""
    matches = {case: {0: case} for case in plans[0].cases}
    first, *others = ([Summary(case, "ok", None, ()) for case in plan.cases] for plan in plans)
    unpaired: dict[Case, Match] = {}
    for side, own in enumerate(others, start=1):
        axes = {
            "suite",
            *(axis for s in (*first, *own) for axis, v in s.case.params.items() if v is not None),
        }
        across = dict.fromkeys([*experiment.ignored, *sorted(axes.intersection(experiment.varied))])
        pairing = pair_cases(first, own, list(across), remedy="; give each side one value")
        for a, b in pairing.pairs:
            matches[a.case][side] = b.case
        for only in pairing.only_b:
            unpaired.setdefault(only.case, {})[side] = only.case
    return [*matches.values(), *unpaired.values()]


def _record(
    experiment: Experiment,
    plans: Sequence[Plan],
    pool: WorkerPool,
    locks: DeviceLocks,
    observer: Observer,
    outcome: Outcome,
) -> Path:
    rule, out = experiment.rule, experiment.out
    with ExitStack() as stack:
        if out and experiment.may_resume:
            stack.enter_context(storage.sole_writer(out, observer.say))
        finished = _earlier(experiment)  # Afresh: another run may have added to it while this one waited.
        if out and finished.is_complete(rule.least_rounds):
            return out
        plans = [finished.plan_for(plan) for plan in plans]
        matches, seed = _matches(plans, experiment), finished.seed_or(plans[0].side.settings.seed)
        left = finished.trials_left((next(iter(match.values())) for match in matches), rule.least_rounds)
        loop = Rounds(Round(plans, pool, locks), rule, finished, experiment.checks_outputs)
        rounds = stack.enter_context(closing(loop.run(matches, seed)))
        # The first trials show whether each side imports its own code. If not, no folder is left.
        first = [next(rounds)] if any(plan.side.origins for plan in plans) else []
        folder = out or storage.next_unused()
        if finished.stored:
            done = f"{finished.count} trial{'s' * (finished.count != 1)} done"
            observer.say(f"Resuming {folder}: {done}, {sum(left.values())} to go")
        elif experiment.may_resume:
            storage.drop_empty_claim(folder)
        else:
            stack.enter_context(storage.sole_writer(folder, observer.say))
        recordings = []
        for plan in plans:
            writer = (
                recording.resumed_writer(finished, plan, observer)
                if finished.stored
                else recording.new_writer(folder / plan.side.name.lower(), plan, seed, rule.stored())
            )
            recordings.append(stack.enter_context(recording.Recording(writer, plan, observer)))
            recordings[-1].rated_devices |= finished.rated_devices
        outcome.folder = folder
        standing = loop.standing if len(plans) > 1 else None
        record = stack.enter_context(observer.watch(experiment.title, left, finished.count, standing))
        for side, trial in (item for trials in chain(first, rounds) for item in trials.items()):
            recordings[side].append(trial)
            record(trial, plans[side].side.name)
        outcome.has_failed_fast = any(own.has_failed_fast for own in recordings)
        if experiment.profiles and not outcome.has_failed_fast:
            observer.say("profiling")
            for side, trial in (item for trials in loop.profile(seed) for item in trials.items()):
                recordings[side].append_profile(trial)
        for own in () if outcome.has_failed_fast else recordings:
            own.complete(pool)
    return folder
