"""The tasks. The document reads them too, so this file imports no array library."""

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

WIDE_TASKS = {
    "k1024-d64": Task(1_000_000, 64, 1024, 106, {1_000_000: (53_600_020, 3e-5), 20_000: (978_392.4, 1e-3)}),
    "k1024-d128": Task(
        1_000_000, 128, 1024, 107, {1_000_000: (116_921_530, 3e-5), 20_000: (2_174_224, 1e-3)}
    ),
    "k1024-d384": Task(250_000, 384, 1024, 108, {250_000: (92_510_992, 3e-5), 8_000: (2_560_751, 1e-3)}),
    "k4096-d768": Task(100_000, 768, 4096, 109, {100_000: (71_983_939, 1e-4), 8_000: (2_827_695, 1e-3)}),
}
"""The shapes of embeddings. They run only when named."""

ALL_TASKS = TASKS | WIDE_TASKS

PEERS = ("scikit-learn", "faiss", "flash-kmeans", "flashlib", "flashlib-tf32x3", "plain-torch")
"""The variants that ours are measured against."""

SCIKIT_LEARN_INERTIAS = {
    "k100-d32": {1_500_000: 38_869_330, 20_000: 504_436.82},
    "k550-d6": {525_000: 539_358.1, 8_000: 6_553.128},
    "k3000-d2": {135_000: 3_267.3, 4_000: 12.2672},
}
"""What scikit-learn 1.9 reaches in float64, by number of points. The tolerances are the tasks'."""
