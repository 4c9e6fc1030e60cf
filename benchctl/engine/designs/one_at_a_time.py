"""Sides that disturb each other, so that only one of them is alive at a time."""

from dataclasses import dataclass

from benchctl.engine.designs.design import NO_EXTRAS, Extras, PairResult, Placement
from benchctl.engine.designs.pair import Pair
from benchctl.engine.launch.open_trial import OpenTrial
from benchctl.engine.matching import Match
from benchctl.engine.round_workers import RoundWorkers


@dataclass(frozen=True)
class OneAtATime:
    workers: RoundWorkers

    def measure(self, match: Match, placement: Placement, extras: Extras = NO_EXTRAS) -> PairResult:
        trials: dict[int, OpenTrial] = {}
        for side in placement.order:
            pair = Pair(self.workers, match, [side])
            pair.begin_whole(side, extras)
            pair.sample_whole(side, placement)
            pair.finish(side)
            pair.discard(side)
            trials |= pair.trials
        return PairResult(trials, "whole")
