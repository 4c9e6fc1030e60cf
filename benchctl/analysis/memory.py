"""Whether a call's peak memory grew."""

from dataclasses import dataclass
from typing import Literal

from benchctl.analysis.summary import Summary

_METRIC = "peak_extra_bytes"
# RSS moves by pages that the allocator takes or hands back for reasons of its own.
_HOST_NOISE_BYTES = 1 << 20


@dataclass(frozen=True)
class Growth:
    a_bytes: float | None
    b_bytes: float | None
    verdict: Literal["larger", "smaller", "same", "unclear"]

    @property
    def ratio(self) -> float | None:
        return self.b_bytes / self.a_bytes if self.a_bytes and self.b_bytes is not None else None


def memory_growth(a: Summary, b: Summary, threshold: float) -> Growth:
    """Peaks hardly vary and are often zero, so in place of an interval the sides must not overlap."""
    in_a, in_b = a.value(_METRIC), b.value(_METRIC)
    if in_a is None or in_b is None:
        return Growth(in_a, in_b, "unclear")
    on_device = all(trial.device_memory for side in (a, b) for trial in side.good_trials)
    if abs(in_b - in_a) <= max(threshold * min(in_a, in_b), 0 if on_device else _HOST_NOISE_BYTES):
        return Growth(in_a, in_b, "same")
    lower, higher = (a, b) if in_b > in_a else (b, a)
    if max(lower.replicates(_METRIC)) >= min(higher.replicates(_METRIC)):
        return Growth(in_a, in_b, "unclear")
    return Growth(in_a, in_b, "larger" if in_b > in_a else "smaller")
