"""flash-kmeans at its defaults as a peer: from the same start, for the most iterations that ours may take.

It scores in TF32 and gives neither an inertia nor the centres of its last assignment. So it has a check of
its own.
"""

import math
from dataclasses import replace
from typing import Any

from benchctl import Skip

from . import reference
from .data import Points
from .fit import Fit
from .tasks import MOST_ITERATIONS

# A TF32 operand is cut to 11 bits. Two of them make a product, and two scores a comparison.
_TF32_ROUNDING = 4 * 2.0**-10


class FlashFit:
    def __init__(self, device_name: str) -> None:
        if not device_name.startswith("cuda"):
            raise Skip("flash-kmeans needs a CUDA device")
        try:
            # The package's own name for this falls back to plain torch without a word.
            from flash_kmeans.kmeans_triton_impl import batch_kmeans_Euclid
        except ModuleNotFoundError as error:
            if (error.name or "").partition(".")[0] not in ("flash_kmeans", "triton"):
                raise
            raise Skip("this variant needs flash-kmeans and Triton: pip install flash-kmeans") from None
        self._lloyd = batch_kmeans_Euclid

    def __call__(self, points: Any, initial: Any, iterations: int = MOST_ITERATIONS) -> Fit:
        labels, centres, n_iter = self._lloyd(
            points[None], len(initial), max_iters=iterations, init_centroids=initial[None]
        )
        return Fit(labels[0], centres[0], centres[0], math.nan, n_iter)


def check(points: Points, fit: Fit, next_step: Fit) -> None:
    """`next_step` is one more iteration from `fit`'s centres, which unlike the last one can be retraced."""
    reference.check_progress(fit, None)
    reference.check_means(points, fit)
    reference.check_labels(points, replace(next_step, centres_before=fit.centres), rounding=_TF32_ROUNDING)
