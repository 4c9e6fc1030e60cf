"""flash-kmeans and FlashLib as peers: from the same start, for the most iterations that ours may take.

By default they score in TF32, and they give neither an inertia nor the centres of their last assignment.
So they have a check of their own.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from benchctl import Skip

from . import reference
from .data import Points
from .fit import Fit
from .tasks import MOST_ITERATIONS

# A TF32 operand is cut to 11 bits. Two of them make a product, and two scores a comparison.
_TF32_ROUNDING = 4 * 2.0**-10


@contextmanager
def _needing(package: str, device_name: str) -> Iterator[None]:
    if not device_name.startswith("cuda"):
        raise Skip(f"{package} needs a CUDA device")
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in (package.replace("-", "_"), "triton"):
            raise
        raise Skip(f"this variant needs {package} and Triton: pip install {package}") from None


class FlashFit:
    rounding = _TF32_ROUNDING

    def __init__(self, device_name: str) -> None:
        with _needing("flash-kmeans", device_name):
            # The package's own name for this falls back to plain torch without a word.
            from flash_kmeans.kmeans_triton_impl import batch_kmeans_Euclid
        self._lloyd = batch_kmeans_Euclid

    def __call__(self, points: Any, initial: Any, iterations: int = MOST_ITERATIONS) -> Fit:
        labels, centres, n_iter = self._lloyd(
            points[None], len(initial), max_iters=iterations, init_centroids=initial[None]
        )
        return Fit(labels[0], centres[0], centres[0], math.nan, n_iter)


class FlashLibFit:
    """`precision` is that of Triton's float32 products: its default `tf32`, or `tf32x3`."""

    def __init__(self, device_name: str, precision: str) -> None:
        with _needing("flashlib", device_name):
            from flashlib.primitives.kmeans import flash_kmeans
            from flashlib.primitives.kmeans.triton import assign
            from triton import JITFunction, knobs
        self._lloyd, self._knobs, self._precision = flash_kmeans, knobs.language, precision
        self.rounding = _TF32_ROUNDING if precision == "tf32" else 0
        # A process would otherwise go on with the kernels that it compiled at the other precision.
        for kernel in vars(assign).values():
            if isinstance(kernel, JITFunction):
                kernel.device_caches.clear()

    def __call__(self, points: Any, initial: Any, iterations: int = MOST_ITERATIONS) -> Fit:
        with self._knobs.scope():
            self._knobs.fp32_default = self._precision
            # It writes later centres over those that it is given.
            labels, centres, n_iter = self._lloyd(
                points, len(initial), max_iters=iterations, init_centroids=initial.clone()
            )
        return Fit(labels, centres, centres, math.nan, n_iter)


def check(points: Points, fit: Fit, next_step: Fit, rounding: float = _TF32_ROUNDING) -> None:
    """`next_step` is one more iteration from `fit`'s centres, which unlike the last one can be retraced."""
    reference.check_progress(fit, None)
    reference.check_means(points, fit)
    reference.check_labels(points, replace(next_step, centres_before=fit.centres), rounding=rounding)
