"""The points to cluster, and the centres to start from."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .tasks import ALL_TASKS

Points = NDArray[np.float32]

_BLOCK_ROWS = 8192
_BLOB_GRID_STEP = np.float32(0.05)


# A round's trials share a process, and drawing takes longer than fitting.
@lru_cache(maxsize=len(ALL_TASKS))
def generate(task_name: str, n: int) -> Points:
    task = ALL_TASKS[task_name]
    rng = np.random.default_rng(task.seed)
    if not task.blobs:
        points = np.empty((n, task.d), np.float32)
        for block in np.split(points, range(_BLOCK_ROWS, n, _BLOCK_ROWS)):  # To hold few in float64.
            block[:] = rng.standard_normal(block.shape)
        return points
    means = 4 * rng.standard_normal((task.blobs, task.d)).astype(np.float32)
    blocks = []
    for start in range(0, n, _BLOCK_ROWS):
        rows = min(_BLOCK_ROWS, n - start)
        noise = rng.standard_normal((rows, task.d)).astype(np.float32)
        blocks.append(noise + means[rng.integers(task.blobs, size=rows)])
    return np.asarray(np.round(np.concatenate(blocks) / _BLOB_GRID_STEP) * _BLOB_GRID_STEP, np.float32)


def load(path: Path, n: int | None) -> Points:
    """The first `n` rows of a .npy file, or all of them. A vector is one feature."""
    try:
        with path.expanduser().open("rb") as file:
            magic = file.read(len(np.lib.format.MAGIC_PREFIX))
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    if magic != np.lib.format.MAGIC_PREFIX:
        raise ValueError(f"{path} is not a .npy file; write one with numpy.save")
    try:
        stored = np.load(path.expanduser(), mmap_mode="r")
    except Exception as error:  # NumPy's header parser raises half a dozen kinds.
        raise ValueError(f"{path} is damaged, or holds Python objects: {error}") from error
    if stored.ndim not in (1, 2) or stored.size == 0 or stored.dtype.kind not in "fiub":
        raise ValueError(
            f"{path} must hold real numbers, a row per point; it has {stored.dtype} {stored.shape}"
        )
    if n is not None and n > len(stored):
        raise ValueError(f"n is {n}, and {path} has only {len(stored)} rows")
    with np.errstate(over="ignore", invalid="ignore"):
        points = np.array(stored[:n].reshape(len(stored[:n]), -1), np.float32, order="C")
        usable = np.isfinite(4 * np.square(points).sum(axis=1))
    if not usable.all():
        raise ValueError(
            f"row {usable.argmin()} of {path} has NaN, infinity, or a value too large for float32"
        )
    return points


def initial_centres(points: Points, k: int) -> Points:
    return points[np.random.default_rng(0).choice(len(points), k, replace=False)]
