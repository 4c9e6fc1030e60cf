"""Gathers the outputs of a case's sides, from as many processes as it takes to be sure of a difference."""

from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

from benchctl.common.protocol import Sample
from benchctl.common.records import point_key
from benchctl.engine import tuning
from benchctl.engine.designs.design import Extras, PairResult, Placement
from benchctl.engine.designs.pair import Pair
from benchctl.engine.launch.open_trial import OpenTrial
from benchctl.engine.matching import Match
from benchctl.engine.outputs.compare import Finding, compare_saved
from benchctl.engine.round_workers import RoundWorkers

_VARIES = Finding("unknown", "the output varies by itself; if the input is random, seed it")


class OutputCheck:
    def __init__(
        self, workers: RoundWorkers, match: Match, placement: Placement, scratch: Path, is_demanded: bool
    ) -> None:
        """With `is_demanded`, sides are compared even if their arguments differ."""
        self._workers, self._match, self._placement = workers, match, placement
        self._first, *self._later = sorted(match)
        points = {side: point_key(workers.plans[side].point_of(case)) for side, case in match.items()}
        self._alike = {side for side in self._later if points[side] == points[self._first]}
        self._compared = set(self._later) if is_demanded else self._alike
        self._max_values = tuning.MOST_VALUES_DEMANDED if is_demanded else tuning.MOST_VALUES_COMPARED
        self._new_folders = (scratch / str(number) for number in count())
        self._saved: list[Path] = []

    def extras(self) -> Extras:
        """Returns what makes a pair that runs anyway save its outputs, which spares starting another."""
        if not self._compared:
            return Extras()
        self._saved.append(next(self._new_folders))
        return Extras(output_folder=self._saved[-1], max_saved_values=self._max_values)

    def forget_saved(self) -> None:
        self._saved.clear()

    def findings(self) -> dict[int, Finding]:
        """Returns how each later side's output compares with the first side's."""
        findings = {}
        for side in self._later:
            finding = self._compare(side) if side in self._compared else None
            if not finding or (side not in self._alike and finding.outputs != "equal"):
                finding = Finding("unknown", "the sides get different arguments")
            findings[side] = finding
        return findings

    def _compare(self, side: int) -> Finding:
        """Goes by each side's first call and last. A difference counts once new processes repeat it."""
        earliest, finding = None, Finding("unknown", "a trial failed")
        for folder in islice(self._folders(), tuning.OUTPUT_PROCESSES):
            firsts, lasts = (
                [folder / str(s) / call for s in (self._first, side)] for call in ("first", "last")
            )
            is_steady = [not _differ(*calls) for calls in zip(firsts, lasts, strict=True)]
            if not any(is_steady):
                return _VARIES
            if earliest is None:
                earliest, was_steady = firsts, is_steady
                both = (compare_saved(*firsts), compare_saved(*lasts))
                finding = next((one for one in both if one.outputs == "different"), both[0])
                if finding.outputs == "equal":  # The last outputs may not have been saved.
                    return both[1]
                if finding.outputs != "different":
                    return finding
            elif is_steady != was_steady or any(map(_differ, earliest, firsts)):
                return _VARIES
        return finding

    def _folders(self) -> Iterator[Path]:
        """Each folder has the outputs of all sides from new processes, which run when it is first needed."""
        for number in count():
            if number == len(self._saved) and not self._save_outputs(self.extras()).is_ok:
                self._saved.pop()
                return
            yield self._saved[number]

    def _save_outputs(self, extras: Extras) -> PairResult:
        trials: dict[int, OpenTrial] = {}
        for side in self._placement.order:
            pair = Pair(self._workers, self._match, [side])
            pair.begin(side, pair.request(side, 0, 0, extras))
            pair.trials[side].ask(Sample())
            pair.finish(side)
            pair.discard(side)
            trials |= pair.trials
        return PairResult(trials, "whole")


def _differ(a: Path, b: Path) -> bool:
    return compare_saved(a, b).outputs == "different"
