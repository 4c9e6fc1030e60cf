"""Finds the functions or kernels whose self time per call changed, from the pairs that were profiled."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import NamedTuple, TypeVar

from benchctl.analysis.interval import mean_of, significant
from benchctl.analysis.summary import Summary
from benchctl.common.notices import Kind, Notice
from benchctl.common.records import Frame, Run, Stack

_Key = TypeVar("_Key")
# A change of less than this share of the call's time is within the sampler's bias.
_MIN_SHARE = 0.005
# With fewer pairs the intervals are so wide that "nothing stands out" would mislead.
_MIN_PAIRS = 3
# A caller is named if this share of the change lies under it, which leaves room for noise elsewhere.
_CALLER_SHARE = 0.8


class _Pair(NamedTuple):
    a: Sequence[Stack]
    b: Sequence[Stack]
    scale: float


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
    native_shifts: Sequence[Shift] = ()
    """These are of compiled functions, whose time the other shifts count for the Python that called them."""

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
    profiled = [
        _Pair(x.profile or (), y.profile or (), scale) for (x, y), scale in zip(pairs, scales, strict=True)
    ]
    native = [
        _Pair(x.native_profile, y.native_profile, scale)
        for (x, y), scale in zip(pairs, scales, strict=True)
        if x.native_profile is not None and y.native_profile is not None
    ]
    times = _per_pair(profiled, lambda stack: stack.stack, lambda stack: stack.seconds)
    stacks = {stack: (fmean(in_a), fmean(in_b)) for stack, (in_a, in_b) in times.items()}
    min_s = _MIN_SHARE * sum(a_s for a_s, _ in stacks.values())
    return Profile(
        _shifts(profiled, min_s), stacks, _shifts(native, min_s) if len(native) >= _MIN_PAIRS else ()
    )


def profile_notices(
    a: Summary, b: Summary, run_a: Run, run_b: Run, profile: Profile | None
) -> Iterator[Notice]:
    """Says why a case that was profiled has no profile, or none of its compiled functions."""
    trials = [
        trial for side, run in ((a, run_a), (b, run_b)) for trial in run.profiles if trial.case == side.case
    ]
    if trials and not profile:
        reason = next((t.reason for t in trials if t.reason), f"fewer than {_MIN_PAIRS} pairs gave one")
        yield Kind.NO_PROFILE([b.case.name], reason=reason.partition("\n")[0])
    reasons = [trial.native_profile_reason for trial in trials if trial.native_profile_reason]
    if reasons and profile and profile.shifts and not profile.native_shifts:
        yield Kind.NO_NATIVE_PROFILE([b.case.name], reason=reasons[0])


def _shifts(pairs: Sequence[_Pair], min_s: float) -> list[Shift]:
    self_times = _per_pair(pairs, lambda stack: stack.stack[-1], lambda stack: stack.seconds)
    unscaled = [pair._replace(scale=1) for pair in pairs]
    counts = _per_pair(unscaled, lambda stack: stack.stack[-1], lambda stack: stack.count or 0)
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
    return sorted(shifts, key=lambda shift: -abs(shift.b_s - shift.a_s))


def _per_pair(
    pairs: Sequence[_Pair],
    key: Callable[[Stack], _Key],
    amount: Callable[[Stack], float],
) -> dict[_Key, tuple[list[float], list[float]]]:
    """Sums `amount` over the stacks that share a `key`, for each side of each pair."""
    sums: dict[_Key, tuple[list[float], list[float]]] = defaultdict(
        lambda: ([0.0] * len(pairs), [0.0] * len(pairs))
    )
    for position, pair in enumerate(pairs):
        for side, stacks in enumerate((pair.a, pair.b)):
            for stack in stacks:
                sums[key(stack)][side][position] += pair.scale * amount(stack)
    return dict(sums)
