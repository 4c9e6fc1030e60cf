"""The rounds of `ab`, which go on until each case has spent its budget."""

import random
import secrets
import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from itertools import count

from benchctl.records import Trial
from benchctl.running.coordinator import trial_from_reply
from benchctl.running.pairs import Match, PairedRound
from benchctl.running.sides import Side


@dataclass
class _Account:
    match: Match
    spent_s: float = 0.0
    has_failed: bool = False

    def is_due(self, rounds_done: int, least_rounds: int, budget_s: float) -> bool:
        """This never depends on the times measured: stopping at a lucky moment would bias the verdict."""
        if rounds_done < least_rounds:
            return bool(self.match)
        half_a_round_s = self.spent_s / rounds_done / 2
        return len(self.match) > 1 and not self.has_failed and self.spent_s + half_a_round_s < budget_s


def run_interleaved(
    sides: Sequence[Side], matches: Sequence[Match], budget_s: float, seed: int
) -> Generator[dict[int, Trial], None, None]:
    """Yield the trials of each match as they end, by their side's position."""
    chance, began, mark = random.Random(seed), time.monotonic(), secrets.token_hex(4)
    pair_names = (f"{mark}-{serial}" for serial in count())
    least_rounds = max(side.settings.repeats for side in sides)
    accounts = []
    for match in matches:
        reasons = {at: sides[at].plan.unavailable.get(case) for at, case in match.items()}
        accounts.append(_Account({at: case for at, case in match.items() if not reasons[at]}))
        if any(reasons.values()):
            yield {
                at: Trial(case=match[at], status="skipped", reason=why) for at, why in reasons.items() if why
            }
    for number in count():
        due = [account for account in accounts if account.is_due(number, least_rounds, budget_s)]
        if not due:
            return
        with PairedRound(sides, chance) as current:
            for account in chance.sample(due, len(due)):
                match, started = account.match, time.monotonic()
                replies = current.measure(match)
                fields = {"started_s": started - began, "duration_s": time.monotonic() - started}
                name = next(pair_names)
                yield {
                    at: trial_from_reply(match[at], replies[at], round=number, pair=name, **fields)
                    for at in match
                }
                account.spent_s += time.monotonic() - started
                account.match = {at: case for at, case in match.items() if replies[at]["status"] != "skipped"}
                failed = [sides[at] for at in match if replies[at]["status"] == "failed"]
                account.has_failed |= bool(failed)
                if any(side.settings.fail_fast for side in failed):
                    return
            closing_began = time.monotonic()
        for account in due:
            account.spent_s += (time.monotonic() - closing_began) / len(due)
