"""Lloyd's algorithm against the array API standard: one implementation for NumPy, torch and CuPy.

Tiles bound the memory. The update is a product with a one-hot matrix, because the standard has no
scatter-add.
"""

from dataclasses import dataclass
from typing import Any

from array_api_compat import array_namespace, device

from .fit import Fit
from .tasks import MOST_ITERATIONS, SHIFT_TOLERANCE


@dataclass(frozen=True)
class Schedule:
    assign_tile: tuple[int, int]
    """Points by centres."""
    update_tile: tuple[int, int]
    gathers_winner: bool
    """Whether a tile's least score is gathered at the argmin, or found by a second reduction."""


SCHEDULES = {
    "current": Schedule((65_536, 256), (4_096, 256), gathers_winner=False),
    "portable-tuned": Schedule((65_536, 128), (16_384, 512), gathers_winner=True),
}


def fit(points: Any, centres: Any, schedule: Schedule) -> Fit:
    xp = array_namespace(points)
    settled_shift = SHIFT_TOLERANCE * float(xp.mean(xp.var(points, axis=0)))
    for n_iter in range(1, MOST_ITERATIONS + 1):  # noqa: B007
        labels = _assign(xp, points, centres, schedule)
        before, centres = centres, _move(xp, points, labels, centres, schedule)
        if float(xp.sum((centres - before) ** 2)) <= settled_shift:
            break
    inertia = xp.sum((points - xp.take(centres, labels, axis=0)) ** 2)
    return Fit(labels, before, centres, float(inertia), n_iter)


def _tiles(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def _assign(xp: Any, points: Any, centres: Any, schedule: Schedule) -> Any:
    squares, doubled = xp.sum(centres * centres, axis=1), -2 * centres
    labels = []
    for rows in _tiles(points.shape[0], schedule.assign_tile[0]):
        best = least = None
        for tile in _tiles(centres.shape[0], schedule.assign_tile[1]):
            scores = points[rows, :] @ doubled[tile, :].T
            scores += squares[tile]
            winner = xp.argmin(scores, axis=1)
            if schedule.gathers_winner:
                score = xp.take_along_axis(scores, winner[:, None], axis=1)[:, 0]
            else:
                score = xp.min(scores, axis=1)
            if least is None:
                best, least = winner, score
            else:
                is_better = score < least  # Strictly, so that a tie keeps the lower index.
                best, least = xp.where(is_better, winner + tile.start, best), xp.minimum(score, least)
        labels.append(best)
    return xp.concat(labels)


def _move(xp: Any, points: Any, labels: Any, centres: Any, schedule: Schedule) -> Any:
    numbers = xp.arange(centres.shape[0], device=device(points))
    moved = []
    for tile in _tiles(centres.shape[0], schedule.update_tile[1]):
        sums, counts = xp.zeros_like(centres[tile, :]), xp.zeros_like(centres[tile, 0])
        for rows in _tiles(points.shape[0], schedule.update_tile[0]):
            one_hot = xp.astype(labels[rows, None] == numbers[None, tile], points.dtype)
            sums += one_hot.T @ points[rows, :]
            counts += xp.sum(one_hot, axis=0)
        is_empty = counts[:, None] == 0
        moved.append(xp.where(is_empty, centres[tile, :], sums / (counts[:, None] + is_empty)))
    return xp.concat(moved)
