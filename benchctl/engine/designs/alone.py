"""One side by itself, as in `run`."""

from dataclasses import dataclass

from benchctl.engine.designs.design import NO_EXTRAS, Extras, PairResult, Placement
from benchctl.engine.designs.pair import Pair
from benchctl.engine.matching import Match
from benchctl.engine.round_workers import RoundWorkers


@dataclass(frozen=True)
class Alone:
    workers: RoundWorkers

    def measure(self, match: Match, placement: Placement, extras: Extras = NO_EXTRAS) -> PairResult:
        (side,) = match
        pair = Pair(self.workers, match, [side])
        pair.begin_whole(side, extras)
        pair.sample_whole(side, placement)
        pair.finish(side)
        pair.release(side)
        return PairResult(pair.trials, "whole")
