"""Decides whether a case's memory grew: in a typical call, the first, a later one, or from call to call."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median_low
from typing import Literal

from benchctl.analysis.summary import Summary, metric_value
from benchctl.common.records import Trial

PARTS = {
    "peak_extra_bytes": "each call",
    "first_call_bytes": "the first call",
    "later_call_bytes": "a later call",
    "growth_bytes": "growth with each call",
}
TYPICAL = "peak_extra_bytes"
# RSS moves by up to this much when the allocator takes or returns pages, whatever the workload does.
HOST_NOISE_BYTES = 1 << 20


@dataclass(frozen=True)
class Change:
    a_bytes: float | None
    b_bytes: float | None
    verdict: Literal["larger", "smaller", "same", "unclear"]

    @property
    def ratio(self) -> float | None:
        return self.b_bytes / self.a_bytes if self.a_bytes and self.b_bytes is not None else None


@dataclass(frozen=True)
class MemoryChange:
    parts: Mapping[str, Change]
    """The parts are the typical call's change, and every other one that both sides have figures for."""
    resolution_bytes: int = 0

    @property
    def decisive(self) -> str:
        """Returns the part that decides the verdict, which is `larger` if any part is.

        A leak raises the first and later peaks too, so it is named before them.
        """
        order = (TYPICAL, "growth_bytes", "first_call_bytes", "later_call_bytes")
        return next((p for p in order if p in self.parts and self.parts[p].verdict == "larger"), TYPICAL)

    @property
    def verdict(self) -> str:
        return self.parts[self.decisive].verdict


def memory_change(a: Summary, b: Summary, threshold: float) -> MemoryChange:
    parts = {part: _change(a, b, part, threshold) for part in PARTS}
    known = {
        part: change
        for part, change in parts.items()
        if part == TYPICAL or None not in (change.a_bytes, change.b_bytes)
    }
    return MemoryChange(known, max(a.resolution_bytes, b.resolution_bytes))


def _size(trial: Trial, part: str) -> float | None:
    """Returns a trial's bytes. A benchmark of memory, such as asv's peakmem_, reports them as a metric."""
    reported = metric_value(trial, "memory_bytes") if trial.seconds is None or trial.metric else None
    if reported is None:
        return getattr(trial.peak, part, None)
    return reported if part == TYPICAL else None


def _change(a: Summary, b: Summary, part: str, threshold: float) -> Change:
    """Compares one part.

    Peaks hardly vary and are often zero, so a change needs sides that do not overlap, in place of an
    interval.
    """
    sizes = [side.per_process([_size(trial, part) for trial in side.good_trials]) for side in (a, b)]
    in_a, in_b = (median_low(side_sizes) if side_sizes else None for side_sizes in sizes)
    if in_a is None or in_b is None:
        return Change(in_a, in_b, "unclear")
    is_exact = part == "growth_bytes" or all(t.device_memory for side in (a, b) for t in side.good_trials)
    if abs(in_b - in_a) <= max(threshold * min(in_a, in_b), 0 if is_exact else HOST_NOISE_BYTES):
        return Change(in_a, in_b, "same")
    # A short-lived process may miss a rare call or a slow leak, so for those the lowest quarter may overlap.
    lower, higher = map(sorted, sizes if in_b > in_a else sizes[::-1])
    if lower[-1] >= higher[0 if part == TYPICAL else len(higher) // 4]:
        return Change(in_a, in_b, "unclear")
    return Change(in_a, in_b, "larger" if in_b > in_a else "smaller")
