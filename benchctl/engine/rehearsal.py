"""Before a case's sides are measured: do turns change their times, and do they compute the same thing?

Background threads, shared files and ports, child processes and timers can each make a side's time in
turns other than its time alone. Rather than look for each, a rehearsal compares the two times.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchctl.common.protocol import Finished
from benchctl.common.records import TurnLength, point_key
from benchctl.engine import tuning
from benchctl.engine.outputs import Finding, compare_saved
from benchctl.engine.round import Ended, Placement, Round
from benchctl.engine.stopping import Match
from benchctl.engine.turns import Agreement
from benchctl.spec.settings import RESERVED_AXES

Causes = dict[int, dict[str, Any]]
"""Why there are no turns, by the side that showed it."""


@dataclass
class Rehearsal:
    length: TurnLength
    causes: Causes = field(default_factory=dict)
    outputs: dict[int, Finding] = field(default_factory=dict)
    """Of each later side, against the first."""
    results: Ended | None = None
    """Trials that are results: they failed or were skipped by themselves, or are too slow to throw away."""

    @property
    def is_cut_short(self) -> bool:
        return bool(self.results and not _is_sound(self.results))


def rehearse(current: Round, match: Match, placement: Placement, checks_outputs: bool) -> Rehearsal:
    first, *later = sorted(match)
    points = {
        s: point_key({k: v for k, v in c.params.items() if k not in RESERVED_AXES}) for s, c in match.items()
    }
    alike = {side for side in later if points[side] == points[first]}
    with TemporaryDirectory(prefix="benchctl-", ignore_cleanup_errors=True) as scratch:
        saves = (Path(scratch, str(number)) for number in count())
        saved = [next(saves)] if alike or checks_outputs else []
        rehearsal = _choose_length(current, match, placement, saved[0] if saved else None)
        if rehearsal.causes:  # What disturbed the times may have spoilt the outputs.
            saved.clear()

        def processes() -> Iterator[Path]:
            """Each time with fresh outputs of all sides, made when they are first asked for."""
            for number in count():
                if number == len(saved):
                    saved.append(next(saves))
                    if not _is_sound(current.one_by_one(match, placement, saved[-1])):
                        return
                yield saved[number]

        for side in later if not rehearsal.is_cut_short else ():
            found = _outputs(processes(), first, side) if side in alike or checks_outputs else None
            if side not in alike and not (found and found.outputs == "equal"):
                found = Finding("unknown", "the sides get different arguments")
            rehearsal.outputs[side] = found or Finding("unknown")
    return rehearsal


def _is_sound(ended: Ended) -> bool:
    return all(isinstance(trial.end, Finished) for trial in ended.trials.values())


def _choose_length(current: Round, match: Match, placement: Placement, saves_in: Path | None) -> Rehearsal:
    ended = current.in_turns(match, placement, None, saves_in, is_rehearsal=True)
    agreements = {side: Agreement(tuning.BROAD_SCRUTINY) for side in match}
    while _is_sound(ended):
        if ended.length == "whole":
            return Rehearsal("whole", results=ended)
        for side, agreement in agreements.items():
            if agreement.holds is None:
                agreement.add(ended.alone_s[side], ended.in_turns_s[side])
        if broken := {side: a.tries for side, a in agreements.items() if a.holds is False}:
            times = {side: map(median, zip(*tries, strict=True)) for side, tries in broken.items()}
            return Rehearsal(
                "whole", {s: dict(zip(("alone_s", "in_turns_s"), t, strict=True)) for s, t in times.items()}
            )
        if all(agreement.holds for agreement in agreements.values()):
            return Rehearsal(ended.length)
        ended = current.in_turns(match, placement, ended.length, is_rehearsal=True)
    was_alone = placement.order[0] not in ended.alone_s
    causes = {} if was_alone else failures_from_turns(current, match, placement, ended)
    return Rehearsal("whole", causes) if causes else Rehearsal(ended.length, results=ended)


def failures_from_turns(current: Round, match: Match, placement: Placement, ended: Ended) -> Causes:
    """Failures are put down to the turns only if they go away without them, and come back with them."""
    failed = {side: trial for side, trial in ended.trials.items() if trial.failure}
    if not failed or any(current.fails_alone(match, side, trial) for side, trial in failed.items()):
        return {}
    comes_back = current.in_turns(match, placement, ended.length).failure
    return {side: {"failure": trial.failure} for side, trial in failed.items()} if comes_back else {}


def _outputs(processes: Iterator[Path], a: int, b: int) -> Finding:
    """By each side's first call and last. A difference counts once new processes have shown it again."""
    varies = Finding("unknown", "the output varies by itself; if the input is random, seed it")
    earliest, finding = None, Finding("unknown", "a trial failed")
    for folder in islice(processes, tuning.OUTPUT_PROCESSES):
        firsts, lasts = ([folder / str(side) / call for side in (a, b)] for call in ("first", "last"))
        is_steady = [compare_saved(*own).outputs != "different" for own in zip(firsts, lasts, strict=True)]
        if not any(is_steady):
            return varies
        if earliest is None:
            earliest, was_steady = firsts, is_steady
            found = (compare_saved(*firsts), compare_saved(*lasts))
            finding = next((one for one in found if one.outputs == "different"), found[0])
            if finding.outputs != "different":
                return finding
        elif is_steady != was_steady or any(
            compare_saved(*own).outputs == "different" for own in zip(earliest, firsts, strict=True)
        ):
            return varies
    return finding
