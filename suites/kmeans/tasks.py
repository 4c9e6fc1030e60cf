"""The three tasks. The document reads them too, so this file imports no array library."""

from dataclasses import dataclass

MOST_ITERATIONS = 12
SHIFT_TOLERANCE = 1e-8
"""A fit stops once the centres' summed squared shift is at most this times the features' mean variance."""


@dataclass(frozen=True)
class Task:
    n: int
    d: int
    k: int
    seed: int
    known_inertias: dict[int, tuple[float, float]]
    """By number of points: the right inertia, and the relative tolerance that rounding needs."""
    blobs: int = 0


# With few points, one tie that rounding breaks the other way moves the inertia further.
TASKS = {
    "k100-d32": Task(1_500_000, 32, 100, 103, {1_500_000: (38_872_328, 1e-5), 20_000: (504_515.94, 1e-3)}),
    "k550-d6": Task(525_000, 6, 550, 104, {525_000: (539_645, 3e-5), 8_000: (6_554.669, 5e-3)}),
    "k3000-d2": Task(135_000, 2, 3000, 105, {135_000: (3_472.7, 5e-3), 4_000: (22.3588, 2e-2)}, blobs=300),
}

PEERS = ("scikit-learn", "flash-kmeans")
"""The variants that are other projects' work."""

SCIKIT_LEARN_INERTIAS = {
    "k100-d32": {1_500_000: 38_869_330, 20_000: 504_436.82},
    "k550-d6": {525_000: 539_358.1, 8_000: 6_553.128},
    "k3000-d2": {135_000: 3_267.3, 4_000: 12.2672},
}
"""What scikit-learn 1.9 reaches in float64, by number of points. The tolerances are the tasks'."""
