"""Lloyd's algorithm as one would write it for torch alone: a matrix product, an argmin and `index_add_`.

It runs the most iterations that ours may take, and so never waits for the device.
"""

import math
from typing import Any

from .fit import Fit
from .tasks import MOST_ITERATIONS

_MOST_SCORES = 1 << 28  # A gigabyte at a time.


def fit(points: Any, centres: Any) -> Fit:
    import torch

    k, ones = len(centres), torch.ones_like(points[:, :1])
    for _ in range(MOST_ITERATIONS):
        squares = centres.square().sum(dim=1)
        blocks = points.split(max(1, _MOST_SCORES // k))
        labels = torch.cat([torch.addmm(squares, x, centres.T, alpha=-2).argmin(dim=1) for x in blocks])
        sums = torch.zeros_like(centres).index_add_(0, labels, points)
        counts = torch.zeros_like(centres[:, :1]).index_add_(0, labels, ones)
        before, centres = centres, torch.where(counts > 0, sums / counts, centres)
    return Fit(labels, before, centres, math.nan, MOST_ITERATIONS)
