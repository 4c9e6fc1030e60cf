"""Takes a comparison's cases through its stages, each of which settles some and passes on the rest.

Cases that the change cannot reach are left out. Others may be measured in company, which means at the same
time as other cases, in separate jobs. What remains is measured alone. That includes every case that seemed to
have changed in company, since the other jobs may have disturbed it.
"""

import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from benchctl.analysis.comparison import require_metric
from benchctl.analysis.summary import summarise
from benchctl.common.observer import Observer, Standing
from benchctl.common.records import Case, Reach, Run, Trial
from benchctl.engine import machine
from benchctl.engine.agenda import Agenda
from benchctl.engine.jobs.admission import admitted
from benchctl.engine.jobs.company import Company
from benchctl.engine.jobs.job import Assignment
from benchctl.engine.launch.locks import DeviceLocks
from benchctl.engine.launch.pool import WorkerPool
from benchctl.engine.matching import Match
from benchctl.engine.resume import EarlierTrials
from benchctl.engine.round_workers import RoundWorkers
from benchctl.engine.runner import Runner
from benchctl.engine.schedule import Schedule, comparison_schedule
from benchctl.engine.stopping import Trials
from benchctl.engine.unaffected import may_leave_out, reaches_of

_UNAFFECTED = "the change cannot reach it"


class Stages:
    def __init__(
        self,
        agenda: Agenda,
        earlier: Sequence[EarlierTrials],
        seed: int,
        pool: WorkerPool,
        locks: DeviceLocks,
        observer: Observer,
    ) -> None:
        self._agenda, self._seed, self._pool, self._locks, self._say = agenda, seed, pool, locks, observer.say
        self._spec, self._plans = agenda.spec, agenda.plans
        self._began_at = time.monotonic() - max(side.elapsed_s for side in earlier)
        self._earlier = [side.trials for side in earlier]
        self._latest = {(side, t.case): t for side, trials in enumerate(self._earlier) for t in trials}
        self._reaches = {item: trial.reach for item, trial in self._latest.items() if trial.reach}
        self._left = list(filter(None, map(self._without_unaffected, agenda.runnable_matches)))
        self._case_count = len(self._left)
        """This many cases share one chance of a false alarm."""
        self._runner: Runner | None = None
        self._standing: Callable[[], Standing] = self._schedule_alone().standing
        self._waiting_count, self._activity = 0, "running each case briefly"

    @property
    def activity(self) -> str:
        return self._runner.activity if self._runner else self._activity

    def standing(self) -> Standing:
        standing, total = self._standing(), len(self._agenda.matches)
        undecided = standing.case_count - standing.cases_done + self._waiting_count
        return standing._replace(cases_done=total - undecided, case_count=total)

    def trials(self) -> Generator[Trials, None, None]:
        if may_leave_out(self._spec):
            yield from self._leave_out_unaffected()
        self._case_count = len(self._left)
        for stage in (self._in_company, self._alone):
            with closing(stage()) as pairs:
                for trials in pairs:
                    yield {s: replace(t, reach=self._reaches.get((s, t.case))) for s, t in trials.items()}

    def profiled_trials(self) -> Iterator[Trials]:
        return self._runner.profiled_trials() if self._runner else iter(())

    def _leave_out_unaffected(self) -> Iterator[Trials]:
        unseen = [match for match in self._left if self._latest.keys().isdisjoint(match.items())]
        found = reaches_of(unseen, self._workers(unseen, is_traced=True), self._say)
        self._standing = lambda: Standing(0, len(self._left), 0, True)
        for match, reaches in zip(unseen, found, strict=True):
            self._reaches |= {(side, match[side]): reach for side, reach in reaches.items()}
            first, *later = match
            if later and all(self._is_unaffected(side, match[side]) for side in later):
                self._reaches[first, match[first]] = Reach("none")
        self._left = list(filter(None, map(self._without_unaffected, self._left)))
        for match in unseen:
            pair = os.urandom(6).hex()
            if trials := {
                side: Trial(case=case, status="skipped", reason=_UNAFFECTED, pair=pair, reach=Reach("none"))
                for side, case in match.items()
                if self._is_unaffected(side, case)
            }:
                yield trials

    def _is_unaffected(self, side: int, case: Case) -> bool:
        return self._reaches.get((side, case)) == Reach("none")

    def _without_unaffected(self, match: Match) -> Match:
        """If a kill came between the lines of an unaffected pair, the case is measured after all."""
        kept = {side: case for side, case in match.items() if not self._is_unaffected(side, case)}
        return match if len(kept) == 1 else kept

    def _in_company(self) -> Generator[Trials, None, None]:
        cores, asked = machine.physical_cores(), self._spec.jobs
        job_count = len(cores) if asked == "auto" else min(asked, len(cores))
        if asked not in (1, "auto") and job_count < int(asked):
            why = "this machine has no more physical cores" if cores else "only Linux can assign cores"
            self._say(f"--jobs {asked} is lowered to {max(job_count, 1)}, since {why}")
        candidates = {at: match for at, match in enumerate(self._left) if self._may_have_company(match)}
        if min(job_count, len(candidates)) < 2:
            return
        self._say("Running each case briefly, to find those that can be measured side by side")
        positions, job_count = admitted(
            candidates, self._workers(list(candidates.values())), job_count, self._say
        )
        if job_count < 2:
            return
        self._say(f"Measuring {len(positions)} of {len(self._left)} cases in {job_count} jobs")
        whole = Assignment(
            spec=self._spec,
            plans=self._plans,
            matches=[self._left[position] for position in positions],
            case_count=self._family_size,
            seed=self._seed,
            earlier=[[trial for trial in trials if trial.jobs] for trials in self._earlier],
            elapsed_s=time.monotonic() - self._began_at,
            processors=frozenset(),
            scratch=self._pool.folder,
        )
        self._activity = f"measuring in {job_count} jobs"
        company = Company(whole, cores, job_count)
        self._standing, self._waiting_count = company.standing, len(self._left) - len(positions)
        yield from company.trials(self._pool)
        self._left, self._waiting_count = [m for m in self._left if m not in company.settled], 0
        if self._left:
            self._say(
                f"Measuring {len(self._left)} alone, since they look changed or cannot share the machine"
            )

    def _may_have_company(self, match: Match) -> bool:
        """Under --inputs a judge works beside the sides. A case that was begun alone goes on alone."""
        was_alone = any(item in self._latest and not self._latest[item].jobs for item in match.items())
        is_on_cpu = all(case.params.get("device") == "cpu" for case in match.values())
        return len(match) > 1 and is_on_cpu and not (was_alone or self._spec.verifies)

    def _alone(self) -> Generator[Trials, None, None]:
        schedule = self._schedule_alone()
        self._standing = schedule.standing
        workers = self._workers(self._left)
        self._runner = Runner(self._spec, schedule, workers, time.monotonic() - self._began_at)
        with closing(self._runner.trials()) as pairs:
            for trials in pairs:
                yield trials
                self._tell_verdicts(schedule)
                self._refuse_unknown_metric(schedule)

    def _schedule_alone(self) -> Schedule:
        earlier = [[trial for trial in trials if not trial.jobs] for trials in self._earlier]
        return comparison_schedule(
            self._spec, self._plans, self._left, self._family_size, self._seed, earlier
        )

    @property
    def _family_size(self) -> int:
        return self._agenda.shard.case_count if self._agenda.shard else self._case_count

    def _workers(self, matches: Sequence[Match], is_traced: bool = False) -> RoundWorkers:
        is_seeded = self._spec.criteria.check_outputs
        return RoundWorkers(self._plans, matches, self._pool, self._locks, is_seeded, is_traced)

    def _refuse_unknown_metric(self, schedule: Schedule) -> None:
        """Any case may be the one that has the metric, so this waits until each has had one pair."""
        metric, cases = self._spec.criteria.metric, schedule.cases
        is_whole = len(cases) == len(self._agenda.matches) and not (
            self._agenda.shard or self._spec.tolerates_refusals
        )
        if metric and is_whole and all(case.rounds_done == 1 for case in cases):
            summaries = [summarise(Run(trials=[trial])) for case in cases for trial in case.latest.values()]
            require_metric([(own, own) for (own,) in summaries], metric)

    def _tell_verdicts(self, schedule: Schedule) -> None:
        """The table follows at once after the last case, so that one is not told of."""
        sides = self._spec.sides
        for case in schedule.cases:
            news, case.news = case.news, {}
            for side, outcome in news.items():
                is_trusted = outcome.outputs[0] != "different" and not outcome.is_unverified
                if outcome.verdict != "same" and is_trusted and schedule.rule.due(schedule.cases):
                    who, ratio = f" in {sides[side].name}" if len(sides) > 2 else "", outcome.estimate.ratio
                    self._say(f"{outcome.verdict}{who}: {outcome.b.case.name}: B/A is {ratio or 0:.3f}")
