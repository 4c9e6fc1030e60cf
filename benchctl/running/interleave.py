"""The rounds of `ab`, which go on until each case has spent its budget."""

import random
import secrets
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from benchctl.records import Trial
from benchctl.running.coordinator import trial_from_reply
from benchctl.running.pairs import Disturbed, Match, PairedRound, Seating, draw_seating
from benchctl.running.sides import Side

# Two pairs in a row count as one replicate, which is affordable only where there are many.
# They are reckoned by the first, which takes longer than the rest.
_FEWEST_PAIRS_FOR_TWINS = 8

Trials = dict[int, Trial]


@dataclass
class _Account:
    match: Match
    pairs_done: int = 0
    spent_s: float = 0.0
    has_failed: bool = False
    in_twins: bool = False

    def is_due(self, least_pairs: int, budget_s: float) -> bool:
        """This never depends on the times measured: stopping at a lucky moment would bias the verdict."""
        if self.pairs_done < least_pairs:
            return bool(self.match)
        half_a_visit_s = self.spent_s / self.pairs_done * (1 if self.in_twins else 0.5)
        return self.is_sound and self.spent_s + half_a_visit_s < budget_s

    @property
    def is_sound(self) -> bool:
        return len(self.match) > 1 and not self.has_failed


def run_interleaved(
    sides: Sequence[Side], matches: Sequence[Match], budget_s: float, seed: int
) -> Generator[Trials, None, None]:
    """Yield the trials of each match as they end, by their side's position."""
    chance, began, mark = random.Random(seed), time.monotonic(), secrets.token_hex(4)
    visit_names = (f"{mark}-{serial}" for serial in count())
    least_pairs = max(side.settings.repeats for side in sides)
    accounts = []
    disturbed: Disturbed = {}
    for match in matches:
        reasons = {at: why for at, case in match.items() if (why := sides[at].plan.unavailable.get(case))}
        accounts.append(_Account({at: case for at, case in match.items() if at not in reasons}))
        if reasons:
            yield {at: Trial(case=match[at], status="skipped", reason=why) for at, why in reasons.items()}
    while due := [account for account in accounts if account.is_due(least_pairs, budget_s)]:
        with PairedRound(sides, chance, disturbed) as current:
            for account in chance.sample(due, len(due)):
                seating = draw_seating(account.match, chance)
                for name in _pair_names(next(visit_names), account, sides, budget_s):
                    trials = _measure(current, account, seating, name, began)
                    yield trials
                    if any(t.status == "failed" and sides[at].settings.fail_fast for at, t in trials.items()):
                        return
            closing_began = time.monotonic()
        for account in due:
            account.spent_s += (time.monotonic() - closing_began) / len(due)


def _pair_names(visit: str, account: _Account, sides: Sequence[Side], budget_s: float) -> Iterator[str]:
    """One pair, or twins: a second pair straight after the first, and seated like it.

    Some pages of memory are faster than others, and a system hands out first those that were freed last.
    So the twin's sides get each other's pages, and the difference cancels between the two pairs.
    """
    yield f"{visit}/0"
    if account.pairs_done == 1:
        has_new_processes = all(side.settings.isolation == "trial" for side in sides)
        account.in_twins = has_new_processes and _FEWEST_PAIRS_FOR_TWINS * account.spent_s < budget_s
    if account.in_twins and account.is_sound:
        yield f"{visit}/1"


def _measure(current: PairedRound, account: _Account, seating: Seating, name: str, began: float) -> Trials:
    match, started = account.match, time.monotonic()
    replies = current.measure(match, seating)
    took_s = time.monotonic() - started
    fields = {"round": account.pairs_done, "pair": name, "started_s": started - began, "duration_s": took_s}
    account.pairs_done += 1
    account.spent_s += took_s
    account.match = {at: case for at, case in match.items() if replies[at]["status"] != "skipped"}
    account.has_failed |= any(reply["status"] == "failed" for reply in replies.values())
    return {at: trial_from_reply(match[at], replies[at], **fields) for at in match}
