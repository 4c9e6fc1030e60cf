"""Gathers the outputs of a case's sides, from as many processes as it takes to be sure of a difference."""

import math
import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

from benchctl.common.protocol import Sample, SaveOutput
from benchctl.common.records import point_key
from benchctl.engine import tuning
from benchctl.engine.designs.design import Extras, PairResult, Placement
from benchctl.engine.designs.pair import Pair
from benchctl.engine.launch.open_trial import OpenTrial
from benchctl.engine.matching import Match
from benchctl.engine.outputs.compare import Tolerance, compare_saved, worst_of
from benchctl.engine.outputs.finding import Finding
from benchctl.engine.round_workers import RoundWorkers
from benchctl.spec.criteria import Criteria

_VARIES = Finding("unknown", "the output varies by itself; if the input is random, seed it")


class OutputCheck:
    def __init__(
        self, workers: RoundWorkers, match: Match, placement: Placement, scratch: Path, criteria: Criteria
    ) -> None:
        """Under --check-outputs, sides are compared even if their arguments differ, and on more calls."""
        self._is_demanded = is_demanded = criteria.check_outputs
        self._tolerance = Tolerance(criteria.rtol, criteria.atol)
        self._workers, self._match, self._placement = workers, match, placement
        self._first, *self._later = sorted(match)
        points = {side: point_key(workers.plans[side].point_of(case)) for side, case in match.items()}
        self._alike = {side for side in self._later if points[side] == points[self._first]}
        self._compared = set(self._later) if is_demanded else self._alike
        self._max_values = tuning.MOST_VALUES_DEMANDED if is_demanded else tuning.MOST_VALUES_COMPARED
        self._new_folders = (scratch / str(number) for number in count())
        self._saved: list[Path] = []
        self._reference_calls: list[Path] = []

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
            if finding and self._is_demanded and (finding.outputs == "equal" or finding is _VARIES):
                finding = self._compare_call_by_call(side, finding)
            if finding and self._is_demanded and finding.outputs == "different" and finding.errors:
                finding = replace(finding, reason=f"{finding.reason}{finding.errors.advice()}")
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
            is_steady = [not self._differ(*calls) for calls in zip(firsts, lasts, strict=True)]
            if not any(is_steady):
                return _VARIES
            if earliest is None:
                earliest, was_steady = firsts, is_steady
                finding = worst_of(self._compared_saved(*calls) for calls in (firsts, lasts))
                if finding.outputs != "different":
                    return finding
                continue
            # Under --check-outputs, a side that varies is wrong so long as the reference does not.
            sides = slice(1 if self._is_demanded and was_steady[0] else 2)
            if is_steady[sides] != was_steady[sides] or any(map(self._differ, earliest[sides], firsts)):
                return _VARIES
        return finding

    def _compare_call_by_call(self, side: int, so_far: Finding) -> Finding:
        """Both sides start from the same seeds, so each call has an answer even if it draws its input."""
        self._reference_calls = expected = self._reference_calls or self._save_calls(self._first)
        calls = self._save_calls(side, len(expected))
        findings = list(map(self._compared_saved, expected, calls))
        for folder in calls:
            shutil.rmtree(folder, ignore_errors=True)
        if not findings or len(calls) < len(expected):
            return Finding("unknown", "a trial failed")
        worst = worst_of([*findings, *([] if so_far is _VARIES else [so_far])])
        if worst.outputs != "different":
            return worst
        at = [finding.outputs for finding in findings].index("different")
        for _ in range(tuning.OUTPUT_PROCESSES - 1):
            again = self._save_calls(self._first, at + 1)[at:]
            if not again or self._differ(expected[at], again[0]):
                return _VARIES
        caveat = " (sides that draw random numbers in the call must draw alike)" if so_far is _VARIES else ""
        return replace(worst, reason=f"in checked call {at + 1}, {worst.reason}{caveat}")

    def _save_calls(self, side: int, call_count: int | None = None) -> list[Path]:
        """Saves the output of each call in a new process. Without a count, it stops at the limits."""
        pair, folders = Pair(self._workers, self._match, [side]), list[Path]()
        request = pair.request(side, 0, 0, Extras(max_saved_values=self._max_values))
        request.timer, request.slow_s = "wall", math.inf  # Either could make a side's calls more, or fewer.
        request.stays_seeded = True
        pair.begin(side, request)
        until, saved_bytes = time.monotonic() + tuning.MOST_CHECKING_S, 0
        while len(folders) < (call_count or tuning.CHECKED_CALLS):
            folder = next(self._new_folders)
            if not pair.trials[side].ask(SaveOutput(folder=str(folder))):
                break
            folders.append(folder)
            saved_bytes += sum(file.stat().st_size for file in folder.glob("*"))
            if not call_count and (time.monotonic() > until or saved_bytes > tuning.MOST_SAVED_BYTES):
                break
            pair.trials[side].ask(Sample(count=1, is_kept=False))
        pair.discard(side)
        return folders

    def _compared_saved(self, a: Path, b: Path) -> Finding:
        return compare_saved(a, b, self._tolerance)

    def _differ(self, a: Path, b: Path) -> bool:
        return self._compared_saved(a, b).outputs == "different"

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
