"""What every variant returns."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Fit:
    labels: Any
    """The last assignment."""
    centres_before: Any
    """The centres to which the points were last assigned."""
    centres: Any
    """The centres after the last move."""
    inertia: float
    """The summed squared distance from each point to `centres[label]`."""
    n_iter: int
