"""Which functions or kernels changed their own time per call, from the pairs that were profiled."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import TypeVar

from benchctl.analysis.interval import mean_of, significant
from benchctl.analysis.summary import Summary
from benchctl.common.records import Frame, Run, Stack, Trial

_Key = TypeVar("_Key")
# Of the call's time. Less is not worth a look, and is within the sampler's own bias.
_LEAST_SHARE = 0.005
_FEWEST_PAIRS, _MOST_SHARE = 3, 0.8


@dataclass(frozen=True)
class Shift:
    frame: Frame
    a_s: float
    b_s: float
    interval: tuple[float, float]
    """Of B less A."""
    counts: tuple[float, float] | None
    """A kernel's launches in a call."""


@dataclass(frozen=True)
class Profile:
    shifts: Sequence[Shift]
    """Those that stand out, the largest first."""
    stacks: dict[tuple[Frame, ...], tuple[float, float]]

    @property
    def caller(self) -> Frame | None:
        """The innermost function under which most of the change lies, if it is spread over several."""
        named = {shift.frame for shift in self.shifts}
        under: dict[tuple[Frame, ...], float] = defaultdict(float)
        for stack, (a_s, b_s) in self.stacks.items():
            for depth in range(len(stack) + 1) if stack[-1] in named else ():
                under[stack[:depth]] += b_s - a_s
        most = [path for path, change in under.items() if path and change / (under[()] or 1) >= _MOST_SHARE]
        path = max(most, key=len, default=())
        return path[-1] if len(path) > 1 and path[-1] != self.shifts[0].frame else None


def profile_of(a: Summary, b: Summary, run_a: Run, run_b: Run) -> Profile | None:
    of_b = {trial.pair: trial for trial in run_b.profiles if trial.case == b.case and trial.profile}
    pairs = [(t, of_b[t.pair]) for t in run_a.profiles if t.case == a.case and t.profile and t.pair in of_b]
    if len(pairs) < _FEWEST_PAIRS or not (call_s := a.value("wall_seconds")):
        return None
    has_kernels = any(stack.count for stack in pairs[0][0].profile or ())
    # The sampler slows both sides, and the machine drifts, so A is scaled to its time without either.
    scales = [1 if has_kernels else call_s / sum(s.seconds for s in t.profile or ()) for t, _ in pairs]
    own = _per_pair(pairs, scales, lambda stack: stack.stack[-1], lambda stack: stack.seconds)
    counts = _per_pair(pairs, [1] * len(pairs), lambda stack: stack.stack[-1], lambda stack: stack.count or 0)
    least_s = _LEAST_SHARE * sum(fmean(in_a) for in_a, _ in own.values())
    tested = {frame: sides for frame, sides in own.items() if max(map(fmean, sides)) >= least_s}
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
        if is_changed and abs(change.log) >= least_s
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
    sums: dict[_Key, tuple[list[float], list[float]]] = defaultdict(
        lambda: ([0.0] * len(pairs), [0.0] * len(pairs))
    )
    for position, (pair, scale) in enumerate(zip(pairs, scales, strict=True)):
        for side, trial in enumerate(pair):
            for stack in trial.profile or ():
                sums[key(stack)][side][position] += scale * amount(stack)
    return dict(sums)
