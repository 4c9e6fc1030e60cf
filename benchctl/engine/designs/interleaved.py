"""Sides that are alive together and take turns, so that whatever the machine does happens to all."""

from dataclasses import dataclass
from typing import Literal

from benchctl.engine.designs import pacing
from benchctl.engine.designs.design import NO_EXTRAS, Extras, PairResult, Placement
from benchctl.engine.designs.pair import Pair
from benchctl.engine.designs.turns import Turns
from benchctl.engine.matching import Match
from benchctl.engine.round_workers import RoundWorkers


@dataclass(frozen=True)
class Interleaved:
    workers: RoundWorkers
    turn_length: Literal["short", "long"]

    def measure(self, match: Match, placement: Placement, extras: Extras = NO_EXTRAS) -> PairResult:
        pair = Pair(self.workers, match, placement.order, is_interleaved=True)
        for side in placement.order:
            pair.begin_interleaved(side, placement, extras)
        if not pair.can_take_turns:
            return end_without_turns(pair)
        turns = Turns(pair.running, placement.turn_seed)
        turn_length = "long" if turns.must_be_long else self.turn_length
        turns.sample_for(pacing.sampling_s(self.workers, pair.age_s, turns.longest_s, placement), turn_length)
        if placement.is_long_lived:
            turns.sample_until_long_lived(turn_length)
        pair.finish(*placement.order)
        pair.release(*placement.order)
        return PairResult(pair.trials, turn_length)


def end_without_turns(pair: Pair) -> PairResult:
    """A side whose call takes seconds has its sample already, and the others need only a few."""
    pair.sample_briefly()
    pair.finish(*pair.trials)
    pair.release(*pair.trials)
    return PairResult(pair.trials, "whole")
