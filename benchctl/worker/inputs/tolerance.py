"""Measures how far two arrays are apart, and says how far they may be.

docs/reference/verification.md gives the reasons.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from benchctl.worker.inputs.arrays import Array

_SINGLE_STEP, _DOUBLE_STEP = 2.0**-23, 2.0**-52
# A floor is the relative error that always passes. Each is a few roundings of its type, and well below one
# rounding of the next narrower type.
_FLOORS = {"float64": 1e-11, "float32": 1e-5, "float16": 2e-3, "bfloat16": 1.6e-2}
_FLOORS |= {"complex128": 1e-11, "complex64": 1e-5, "float128": 1e-11, "complex256": 1e-11}
_NARROW_TYPE_FLOOR = 0.25
# A sum's error grows with the root of its length. Longer sums than this are made in blocks.
_LONGEST_PLAIN_SUM = 1 << 20
# A side may err this many times as much as the reference does itself.
_OWN_ERRORS = 4
# The root mean square of errors that reach the floor is about this share of it.
_RMS_PER_FLOOR = 0.25
_SAMPLED_VALUES = 4096
_TINY = {"float32": 1e-37, "float64": 1e-300}


def wider(dtype: str) -> str:
    """The widest types stay as they are. The jitter of their inputs still makes them round differently."""
    if dtype.startswith("complex"):
        return "complex128"
    return "float64" if dtype in ("float32", "float64", "float128") else "float32"


def working_step(dtypes: list[str]) -> float:
    """Returns one rounding step of the type in which a kernel computes. Narrower types sum in float32."""
    is_double = all(_FLOORS.get(dtype, 1) < _SINGLE_STEP for dtype in dtypes)
    return _DOUBLE_STEP if is_double else _SINGLE_STEP


def floor_of(dtype: str, step: float, sum_length: float) -> float:
    """Returns the relative error that passes whatever the reference's own is."""
    least = _FLOORS["float32" if step == _SINGLE_STEP else "float64"]
    return max(
        _FLOORS.get(dtype, _NARROW_TYPE_FLOOR), least, step * math.sqrt(min(sum_length, _LONGEST_PLAIN_SUM))
    )


def typical_size(array: Array, flat: Any) -> float:
    """Goes by the lower half of the distinct sizes, so that a mask of -1e9 does not excuse every error."""
    if len(flat) > _SAMPLED_VALUES:  # Evenly spaced values could all be of one column.
        flat = array.bits(flat)[array.from_host((_shares() * len(flat)).astype(np.int64))].view(flat.dtype)
    sizes = np.unique(np.abs(array.to_host(array.cast(flat, "float64"))))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    # For normally distributed values, three times the lower quartile is their deviation.
    return float(min(sizes[len(sizes) // 2], 3 * sizes[len(sizes) // 4])) if len(sizes) else 0.0


@cache
def _shares() -> Any:
    return np.random.default_rng(0).random(_SAMPLED_VALUES)


@dataclass(frozen=True)
class Tolerance:
    """A value may be off by the sum of these three terms."""

    absolute: float = 0
    of_value: float = 0
    of_size: float = 0
    """This is a share of the value, or of the array's typical size where that is larger."""


@dataclass
class Difference:
    """This gathers, piece by piece, how an array differs from the reference's."""

    size: float
    tolerance: Tolerance
    skips_non_finite: bool
    """The places at which the reference is not finite then do not count."""
    absolute: float = 0
    relative: float = 0
    excess: float = 0
    """This is the largest error as a multiple of what the tolerance allows there."""
    worst: tuple[int, float, float] = (0, 0, 0)
    """That place has this position, this value, and this value of the reference's."""
    _squares: float = 0
    _count: int = 0

    @property
    def rms(self) -> float:
        return math.sqrt(self._squares / max(self._count, 1))

    def add(self, array: Array, expected: Any, got: Any) -> None:
        start, xp = self._count, array.xp
        self._count += len(expected)
        if got.dtype == expected.dtype and bool((array.bits(expected) == array.bits(got)).all()):
            return
        work = "float32" if array.is_float and expected.dtype.itemsize <= 4 else "float64"
        wanted, found = array.cast(expected, work), array.cast(got, work)
        errors = xp.nan_to_num(abs(found - wanted), nan=math.inf, posinf=math.inf)
        if array.is_float:
            agrees = ~xp.isfinite(wanted) if self.skips_non_finite else xp.isnan(wanted) & xp.isnan(found)
            errors = xp.where(agrees | (found == wanted), 0, errors)
        else:  # Large integers may differ by less than a float64 shows.
            errors = xp.where(expected == got, 0, errors.clip(1, None))
        values = xp.nan_to_num(abs(wanted), nan=0, posinf=0)
        sizes = values.clip(max(self.size, _TINY[work]), None)
        allowed = self.tolerance.absolute + self.tolerance.of_value * values + self.tolerance.of_size * sizes
        excess, relative = errors / allowed.clip(_TINY[work], None), errors / sizes
        at = excess.argmax()
        figures = [
            errors.max(),
            relative.max(),
            (relative * relative).sum(),
            excess[at],
            found[at],
            wanted[at],
        ]
        absolute, largest, squares, most, value, reference = array.to_host(xp.stack(figures)).tolist()
        self.absolute, self.relative = max(self.absolute, absolute), max(self.relative, largest)
        self._squares += squares
        if most > self.excess:
            self.excess, self.worst = most, (start + int(at), value, reference)


@dataclass(frozen=True)
class OwnError:
    """The reference is this far from itself in a wider type, in relative terms."""

    largest: float = 0
    rms: float = 0

    def joined(self, other: "OwnError") -> "OwnError":
        return OwnError(max(self.largest, other.largest), max(self.rms, other.rms))

    def excuses(self, difference: Difference) -> bool:
        """Both figures must fit, or a few ill-conditioned values would excuse an error in all."""
        floor = difference.tolerance.of_size
        return (
            math.isfinite(difference.relative)
            and difference.relative <= max(floor, _OWN_ERRORS * self.largest)
            and difference.rms <= max(_RMS_PER_FLOOR * floor, _OWN_ERRORS * self.rms)
        )
