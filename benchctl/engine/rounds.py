"""The one loop: round after round, each in a new order, until no case is due."""

import os
import random
import time
from collections.abc import Generator, Iterator, Sequence
from itertools import count

from benchctl.engine import tuning
from benchctl.engine.plan import Plan
from benchctl.engine.pool import WorkerPool
from benchctl.engine.resume import Finished
from benchctl.engine.round import Placement, Round
from benchctl.engine.stopping import CaseProgress, Match, StoppingRule, Trials
from benchctl.records import Trial


def orders(case_count: int, seed: int) -> Iterator[list[int]]:
    """Of each round. Nothing else draws from this, so that the seed fixes them whatever the clock says."""
    rng = random.Random(seed)
    while True:
        yield rng.sample(range(case_count), case_count)


def run_rounds(
    plans: Sequence[Plan],
    matches: Sequence[Match],
    rule: StoppingRule,
    pool: WorkerPool,
    seed: int,
    finished: Finished,
) -> Generator[Trials, None, None]:
    """Yield the trials of each match as they end, but for those that a resumed run has `finished`."""
    cases = []
    for match in matches:
        reasons = {side: why for side, case in match.items() if (why := plans[side].unavailable.get(case))}
        cases.append(CaseProgress({side: case for side, case in match.items() if side not in reasons}))
        if reasons:
            yield {
                side: Trial(case=match[side], status="skipped", reason=why) for side, why in reasons.items()
            }
    current, replicates = Round(plans, pool, finished.elapsed_s), count()
    for number, order in enumerate(orders(len(cases), seed)):
        if not (due := [at for at in order if cases[at].match and not rule.is_done(cases[at])]):
            return
        with current:
            for position in due:
                case = cases[position]
                if all(finished.has(own, number) for own in case.match.values()):
                    case.rounds_done += 1
                    continue
                placement = _draw_placement(case.match, f"{seed}/{position}/{number}")
                for pair in _pair_names(f"{pool.mark}-{next(replicates)}", case, plans, rule):
                    yield (trials := current.measure(case, placement, pair))
                    if any(
                        t.status == "failed" and plans[s].side.settings.fail_fast for s, t in trials.items()
                    ):
                        return
            closing_began = time.monotonic()
        for position in due:
            cases[position].spent_s += (time.monotonic() - closing_began) / len(due)


def _draw_placement(match: Match, seed: str) -> Placement:
    rng = random.Random(seed)
    order = rng.sample(list(match), len(match))
    core = rng.choice(sorted(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else None
    return Placement(order, core, rng.getrandbits(32))


def _pair_names(
    replicate: str, case: CaseProgress, plans: Sequence[Plan], rule: StoppingRule
) -> Iterator[str | None]:
    """One pair, and where pairs are cheap its mirror: a second straight after it, and placed like it.

    Some pages of memory are faster than others, and a system hands out first those that were freed last.
    So the mirror's sides get each other's pages, and the difference cancels between the two pairs.
    """
    yield f"{replicate}/0" if len(plans) > 1 else None
    if case.rounds_done == 1 and all(plan.side.settings.isolation == "trial" for plan in plans):
        case.is_mirrored = tuning.FEWEST_PAIRS_TO_MIRROR * case.spent_s < (rule.budget_s or 0)
    if case.is_mirrored and case.is_sound:
        yield f"{replicate}/1"
