"""Finds the functions or kernels whose self time per call changed, from the pairs that were profiled."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import TypeVar

from benchctl.analysis.interval import mean_of, significant
from benchctl.analysis.summary import Summary
from benchctl.common.records import Frame, Run, Stack, Trial

_Key = TypeVar("_Key")
# A change of less than this share of the call's time is within the sampler's bias.
_MIN_SHARE = 0.005
# With fewer pairs the intervals are so wide that "nothing stands out" would mislead.
_MIN_PAIRS = 3
# A caller is named if this share of the change lies under it, which leaves room for noise elsewhere.
_CALLER_SHARE = 0.8


@dataclass(frozen=True)
class Shift:
    frame: Frame
    a_s: float
    b_s: float
    interval: tuple[float, float]
    """The interval is that of B minus A, in seconds."""
    counts: tuple[float, float] | None
    """For a kernel, the counts are its launches per call in A and in B."""


@dataclass(frozen=True)
class Profile:
    shifts: Sequence[Shift]
    """The shifts are the significant ones, with the largest first."""
    stacks: dict[tuple[Frame, ...], tuple[float, float]]

    @property
    def caller(self) -> Frame | None:
        """Returns the innermost function that holds most of the change, unless it is the largest shift."""
        shifted = {shift.frame for shift in self.shifts}
        change_under: dict[tuple[Frame, ...], float] = defaultdict(float)
        for stack, (a_s, b_s) in self.stacks.items():
            if stack[-1] in shifted:
                for depth in range(len(stack) + 1):
                    change_under[stack[:depth]] += b_s - a_s
        total_s = change_under[()] or 1
        paths = [path for path, change in change_under.items() if path and change / total_s >= _CALLER_SHARE]
        path = max(paths, key=len, default=())
        return path[-1] if len(path) > 1 and path[-1] != self.shifts[0].frame else None


def profile_of(a: Summary, b: Summary, run_a: Run, run_b: Run) -> Profile | None:
    of_b = {trial.pair: trial for trial in run_b.profiles if trial.case == b.case and trial.profile}
    pairs = [(t, of_b[t.pair]) for t in run_a.profiles if t.case == a.case and t.profile and t.pair in of_b]
    if len(pairs) < _MIN_PAIRS or not (call_s := a.value("wall_seconds")):
        return None
    has_kernels = any(stack.count for stack in pairs[0][0].profile or ())
    # The sampler slows both sides and the machine drifts, so each pair is scaled to A's unprofiled time.
    scales = [1 if has_kernels else call_s / sum(s.seconds for s in t.profile or ()) for t, _ in pairs]
    self_times = _per_pair(pairs, scales, lambda stack: stack.stack[-1], lambda stack: stack.seconds)
    counts = _per_pair(pairs, [1] * len(pairs), lambda stack: stack.stack[-1], lambda stack: stack.count or 0)
    min_s = _MIN_SHARE * sum(fmean(in_a) for in_a, _ in self_times.values())
    tested = {frame: sides for frame, sides in self_times.items() if max(map(fmean, sides)) >= min_s}
    changes = [mean_of([y - x for x, y in zip(*sides, strict=True)]) for sides in tested.values()]
    shifts = [
        Shift(
            frame,
            fmean(tested[frame][0]),
            fmean(tested[frame][1]),
            (change.log - change.margin, change.log + change.margin),
            (median(counts[frame][0]), median(counts[frame][1])) if any(map(any, counts[frame])) else None,
        )
        for frame, change, is_changed in zip(
            tested, changes, significant([c.p_value for c in changes]), strict=True
        )
        if is_changed and abs(change.log) >= min_s
    ]
    stacks = _per_pair(pairs, scales, lambda stack: stack.stack, lambda stack: stack.seconds)
    return Profile(
        sorted(shifts, key=lambda shift: -abs(shift.b_s - shift.a_s)),
        {stack: (fmean(in_a), fmean(in_b)) for stack, (in_a, in_b) in stacks.items()},
    )


def _per_pair(
    pairs: Sequence[tuple[Trial, Trial]],
    scales: Sequence[float],
    key: Callable[[Stack], _Key],
    amount: Callable[[Stack], float],
) -> dict[_Key, tuple[list[float], list[float]]]:
    """Sums `amount` over the stacks that share a `key`, for each side of each pair."""
    sums: dict[_Key, tuple[list[float], list[float]]] = defaultdict(
        lambda: ([0.0] * len(pairs), [0.0] * len(pairs))
    )
    for position, (pair, scale) in enumerate(zip(pairs, scales, strict=True)):
        for side, trial in enumerate(pair):
            for stack in trial.profile or ():
                sums[key(stack)][side][position] += scale * amount(stack)
    return dict(sums)
