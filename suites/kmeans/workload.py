"""The k-means workload: one whole fit, with the data already on the device."""

import gc
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np

from benchctl import Backend, Skip

from . import faiss_cpu, flash, plain_torch, portable, reference, scikit_learn
from .data import Points, generate, initial_centres, load
from .fit import Fit
from .fused import FusedFit
from .tasks import ALL_TASKS, PEERS, SCIKIT_LEARN_INERTIAS, Task

Variant = Literal[
    "current",
    "portable-tuned",
    "fused",
    "scikit-learn",
    "faiss",
    "flash-kmeans",
    "flashlib",
    "flashlib-tf32x3",
    "plain-torch",
]
TaskName = Literal["k100-d32", "k550-d6", "k3000-d2", "k1024-d64", "k1024-d128", "k1024-d384", "k4096-d768"]


@dataclass
class KMeans:
    variant: Variant
    task: TaskName | None = None
    data: Path | None = None
    n: int | None = None
    k: int | None = None

    def check_params(self) -> None:
        if (self.task is None) == (self.data is None):
            raise ValueError("set either suite.grid.task or suite.grid.data")
        if self.data and self.k is None:
            raise ValueError("data of your own needs the number of clusters: set suite.grid.k")
        for axis, value in (("n", self.n), ("k", self.k)):
            if value is not None and value < 1:
                raise ValueError(f"{axis} must be at least 1, not {value}")
        n, k = len(self._make_points()) if self.data else self.n or self._task.n, self._k
        if k > n:
            raise ValueError(f"k = {k} centres need as many points, and n is {n}")

    @property
    def _task(self) -> Task:
        assert self.task
        return ALL_TASKS[self.task]

    @property
    def _k(self) -> int:
        return self.k or self._task.k

    def _make_points(self) -> Points:
        if self.data:
            return load(self.data, self.n)
        return generate(str(self.task), self.n or self._task.n)

    def setup(self, backend: Backend) -> None:
        self._fit = self._fit_for(backend)
        self._host_points = self._make_points()
        is_known = self.task and self._k == self._task.k
        self._known_inertia = self._task.known_inertias.get(len(self._host_points)) if is_known else None
        self._has_rate = backend.name == "cpu" or backend.device != "cpu"
        place = {}
        if backend.name == "torch":
            backend.xp.set_float32_matmul_precision("highest")  # No TF32.
            place = {"device": backend.device}
        # On a CPU, asarray shares memory, and a fit that spoilt its input would spoil the check's too.
        points = self._host_points.copy() if backend.device == "cpu" else self._host_points
        self._points = backend.xp.asarray(points, **place)
        self._initial = backend.xp.asarray(initial_centres(self._host_points, self._k), **place)

    def _fit_for(self, backend: Backend) -> Callable[..., Fit]:
        if self.variant == "scikit-learn":
            return scikit_learn.ScikitLearnFit()
        if self.variant == "flash-kmeans":
            return flash.FlashFit(backend.device)
        if self.variant.startswith("flashlib"):
            return flash.FlashLibFit(backend.device, self.variant.partition("-")[2] or "tf32")
        if self.variant == "faiss":
            return faiss_cpu.FaissFit()
        if self.variant == "plain-torch":
            return plain_torch.fit
        if self.variant != "fused":
            return partial(portable.fit, schedule=portable.SCHEDULES[self.variant])
        if backend.device != "cpu":
            return FusedFit(backend.device)
        if not find_spec("numba"):
            raise Skip("fused on a CPU needs Numba, from the extra 'cpu': pip install numba")
        from .cpu import CpuFit

        gc.freeze()  # Numba has so many objects that they would slow every collection between trials.
        return CpuFit()

    def run(self) -> Fit:
        return self._fit(self._points, self._initial)

    def check(self, output: Fit) -> None:
        if tuple(output.centres.shape) != tuple(self._initial.shape):
            raise AssertionError(
                f"the centres are {tuple(output.centres.shape)}, not {tuple(self._initial.shape)}"
            )
        points, known = self._host_points, self._known_inertia
        if self.variant == "scikit-learn":
            reached = SCIKIT_LEARN_INERTIAS.get(str(self.task), {}).get(len(points))
            theirs = (reached, known[1]) if known and reached else None
            scikit_learn.check(points, replace(output, inertia=self._inertia(output)), theirs)
        elif isinstance(self._fit, faiss_cpu.FaissFit):
            self._fit.check(points, output)
        elif isinstance(self._fit, flash.FlashFit | flash.FlashLibFit):
            next_step = self._fit(self._points, output.centres, iterations=1)
            flash.check(points, _on_host(output), _on_host(next_step), self._fit.rounding)
        else:
            reference.check(points, replace(_on_host(output), inertia=self._inertia(output)), known)

    def _inertia(self, output: Fit) -> float:
        """A peer gives none, or adds its own up in float32, which loses digits as n grows."""
        if self.variant not in PEERS:
            return output.inertia
        if isinstance(self._fit, faiss_cpu.FaissFit):
            output = self._fit.labelled(self._host_points, output)
        fit = _on_host(output)
        return reference.inertia(self._host_points, fit.labels, fit.centres)

    def metrics(self, output: Fit) -> dict[str, float | None]:
        figures: dict[str, float | None] = {"inertia": self._inertia(output), "n_iter": output.n_iter}
        if hasattr(self._fit, "threads"):
            figures["threads"] = self._fit.threads
        if self._has_rate:
            figures["flops"] = 2 * self._host_points.size * self._k * output.n_iter
        return figures


def _on_host(fit: Fit) -> Fit:
    def fetched(array: Any) -> Any:
        return np.asarray(
            array.cpu() if hasattr(array, "cpu") else array.get() if hasattr(array, "get") else array
        )

    return replace(
        fit, **{name: fetched(getattr(fit, name)) for name in ("labels", "centres_before", "centres")}
    )
