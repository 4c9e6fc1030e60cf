"""Brings each case of an interrupted comparison back to where it stood, by the pairs that were stored."""

from collections.abc import Sequence

from benchctl.analysis import looks
from benchctl.analysis.interleaved import independent_pair
from benchctl.common.records import Trial
from benchctl.engine.stopping import CaseProgress, Trials


def replay(cases: Sequence[CaseProgress], trials_by_side: Sequence[Sequence[Trial]]) -> None:
    """The looks that a case has had still count, so an interruption adds no chance of a false alarm."""
    pairs: dict[str, Trials] = {}
    for side, trials in enumerate(trials_by_side):
        for trial in trials:
            if trial.pair:
                pairs.setdefault(trial.pair, {})[side] = trial
    by_case = {item: case for case in cases for item in case.match.items()}
    for pair in sorted(pairs.values(), key=lambda pair: min(t.started_s or 0 for t in pair.values())):
        side, trial = next(iter(pair.items()))
        # A kill may have come between the lines of a pair's sides, and the pair is then taken again.
        if (case := by_case.get((side, trial.case))) and case.match and case.match.keys() <= pair.keys():
            _add(case, pair, trial)


def _add(case: CaseProgress, pair: Trials, trial: Trial) -> None:
    is_new = all(independent_pair(trial) != independent_pair(last) for last in case.latest.values())
    case.independent_pairs += is_new
    case.is_mirrored |= not is_new and case.independent_pairs == 1
    case.count(pair, took_s := trial.duration_s or 0)

    is_long_lived = all(one.long_lived for one in pair.values())
    waited_s = sum(
        (one.core_wait_seconds or 0) * len(one.samples) * (one.batch or 1) for one in pair.values()
    )
    case.excuse(took_s, waited_s, len(pair) if is_long_lived else 0)

    decided = {side for side, one in pair.items() if (one.alpha_share or 1) < looks.END_SHARE}
    case.match = {side: own for side, own in case.match.items() if side not in decided}
    case.pairs = [*case.pairs, pair] if case.is_comparable else []
