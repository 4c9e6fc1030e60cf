"""The k-means workload: one whole fit, with the data already on the device."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np

from benchctl import Backend, Skip

from . import portable, reference, scikit_learn
from .data import Points, generate, initial_centres, load
from .fit import Fit
from .fused import FusedFit
from .tasks import SCIKIT_LEARN_INERTIAS, TASKS, Task


@dataclass
class KMeans:
    variant: Literal["current", "portable-tuned", "fused", "scikit-learn"]
    task: Literal["k100-d32", "k550-d6", "k3000-d2"] | None = None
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
        n, k = len(self._make_points()) if self.data else self.n or self._task.n, self.k or self._task.k
        if k > n:
            raise ValueError(f"k = {k} centres need as many points, and n is {n}")

    @property
    def _task(self) -> Task:
        assert self.task
        return TASKS[self.task]

    def _make_points(self) -> Points:
        if self.data:
            return load(self.data, self.n)
        return generate(str(self.task), self.n or self._task.n)

    def setup(self, backend: Backend) -> None:
        self._cpu_fit = self._compiled_for_cpu() if backend.name == "cpu" else None
        self._host_points, k = self._make_points(), self.k or self._task.k
        is_known = self.task and k == self._task.k
        self._known_inertia = self._task.known_inertias.get(len(self._host_points)) if is_known else None
        self._fit: Callable[[Any, Any], Fit] = self._cpu_fit or (
            FusedFit(self._host_points.shape[1], k, backend.device)
            if self.variant == "fused"
            else partial(portable.fit, schedule=portable.SCHEDULES[self.variant])
        )
        place = {}
        if backend.name == "torch":
            backend.xp.set_float32_matmul_precision("highest")  # No TF32.
            place = {"device": backend.device}
        # On a CPU, asarray shares memory, and a fit that spoilt its input would spoil the check's too.
        self._points = backend.xp.asarray(self._host_points.copy(), **place)
        self._initial = backend.xp.asarray(initial_centres(self._host_points, k), **place)

    def _compiled_for_cpu(self) -> Any:
        """A fit that also tells its `threads`, or None for a portable variant."""
        if self.variant == "scikit-learn":
            return scikit_learn.ScikitLearnFit()
        if self.variant != "fused":
            return None
        if not find_spec("numba"):
            raise Skip("fused on backend cpu needs the extra 'cpu': pip install numba")
        from .cpu import CpuFit

        return CpuFit()

    def run(self) -> Fit:
        return self._fit(self._points, self._initial)

    def check(self, output: Fit) -> None:
        arrays = {name: _on_host(getattr(output, name)) for name in ("labels", "centres_before", "centres")}
        if arrays["centres"].shape != tuple(self._initial.shape):
            raise AssertionError(
                f"the centres are {arrays['centres'].shape}, not {tuple(self._initial.shape)}"
            )
        known = self._known_inertia
        if self.variant == "scikit-learn":
            theirs = known and (SCIKIT_LEARN_INERTIAS[str(self.task)][len(self._host_points)], known[1])
            scikit_learn.check(self._host_points, output, theirs)
        else:
            reference.check(self._host_points, replace(output, **arrays), known)

    def metrics(self, output: Fit) -> dict[str, float | None]:
        if self.variant == "scikit-learn":
            output = scikit_learn.with_exact_inertia(self._host_points, output)
        figures: dict[str, float | None] = {"inertia": output.inertia, "n_iter": output.n_iter}
        if self._cpu_fit:
            multiply_adds = self._host_points.size * len(output.centres) * output.n_iter
            figures |= {"threads": self._cpu_fit.threads, "flops": 2 * multiply_adds}
        return figures


def _on_host(array: Any) -> Any:
    return np.asarray(
        array.cpu() if hasattr(array, "cpu") else array.get() if hasattr(array, "get") else array
    )
