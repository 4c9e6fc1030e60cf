"""The workload: one replay of a family's graph, or the same launches on a stream."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, cast, get_args

import numpy as np

from benchctl import Backend, Skip

from . import reference
from .reference import HARD_DATA, Data, Rows
from .tiling import PORTABLE_CLUSTER, Family, Tiling, default_tiling

if TYPE_CHECKING:
    from .baselines import Baseline
    from .kernels import Kernels

_MOST_COLUMNS = 2**30  # The kernels count columns in 32 bits.


@dataclass
class NormalisedSoftmax:
    rows: int
    columns: int
    family: Literal[Family, "eager", "compiled", "copy"]
    launch: Literal["graph", "stream"] = "graph"
    W: int | None = None
    T: int | None = None
    data: Data = "uniform"

    def __post_init__(self) -> None:
        if self.rows < 1:
            raise ValueError(f"rows must be at least 1, not {self.rows}")
        if not 1 <= self.columns <= _MOST_COLUMNS:
            raise ValueError(f"columns must be from 1 to {_MOST_COLUMNS}, not {self.columns}")
        if self.W is not None and (self.W % 4 or not 4 <= self.W <= _MOST_COLUMNS):
            raise ValueError(f"W must be a multiple of 4 from 4 to {_MOST_COLUMNS}, not {self.W}")
        if self.T is not None and (self.T % 32 or not 32 <= self.T <= 1024):
            raise ValueError(f"T must be a multiple of 32 from 32 to 1024, not {self.T}")
        self._cleanup = ExitStack()

    def setup(self, backend: Backend) -> None:
        if not backend.device.startswith("cuda"):
            raise Skip(f"CUDA graphs need an NVIDIA GPU, and the device is {backend.device}")
        self._kinds = [self.data] * self.rows
        self._x = reference.generate(self._kinds, self.columns)
        self._kernels: Kernels | None = None
        self._subject: Kernels | Baseline
        if self.family in get_args(Family):
            self._subject = self._kernels = self._first_that_fits()
        else:
            from .baselines import Baseline

            self._subject = Baseline(self.family, self._x, self.launch == "graph", backend.device)

    def run(self) -> Kernels | Baseline:
        self._subject.launch()
        return self._subject

    def check(self, subject: Kernels | Baseline) -> None:
        if self.family != "copy":
            reference.check(self._kinds, self._x, subject.output())
        elif not np.array_equal(self._x, subject.output()):
            raise ValueError("the copy differs from its source")
        if self._kernels:
            # The graph that was timed, on new input. This also shows up a barrier that works only once,
            # which the statistics of the last replay would hide while the input stays the same.
            _check_on_all_data(self._kernels, self.rows, self.columns)
            self._check_ragged()

    def metrics(self, subject: Kernels | Baseline) -> dict[str, Any]:
        return {"bytes": 2 * self._x.nbytes, **subject.facts}

    def teardown(self) -> None:
        self._cleanup.close()

    def _first_that_fits(self) -> Kernels:
        self._tiling = self._chosen(default_tiling(self.family, self.rows, self.columns))
        try:
            return self._on_card(self._tiling, self._x, self._cleanup)
        except Skip as refusal:
            portable = self._chosen(default_tiling(self.family, self.rows, self.columns, PORTABLE_CLUSTER))
            if portable == self._tiling:
                raise
            self._tiling = portable
            try:
                return self._on_card(portable, self._x, self._cleanup)
            except Skip:
                raise refusal from None

    def _chosen(self, default: Tiling) -> Tiling:
        return Tiling(self.columns, self.W or default.width, self.T or default.threads)

    def _on_card(self, tiling: Tiling, x: Rows, cleanup: ExitStack) -> Kernels:
        try:
            from .kernels import Kernels
        except ModuleNotFoundError as error:
            raise Skip(
                f"{self.family} needs {error.name}, which comes with the extra cuda12 or cuda13"
            ) from None
        return Kernels(cast(Family, self.family), tiling, x, self.launch == "graph", cleanup)

    def _check_ragged(self) -> None:
        """The same tiles over rows that end inside one."""
        if self.columns % self._tiling.width:
            return
        tiling = replace(self._tiling, columns=self.columns - self._tiling.width // 4 * 2 - 1)
        x = np.zeros((1 + len(HARD_DATA), tiling.columns), np.float32)
        with ExitStack() as cleanup:
            _check_on_all_data(self._on_card(tiling, x, cleanup), *x.shape)


def _check_on_all_data(kernels: Kernels, rows: int, columns: int) -> None:
    """The rows take the kinds of data in turn, over as many launches as it takes to use them all."""
    every: tuple[Data, ...] = (*HARD_DATA, "uniform")
    for first in range(0, len(every), rows):
        kinds = [every[(first + row) % len(every)] for row in range(rows)]
        x = reference.generate(kinds, columns, seed=1 + first)
        kernels.load(x)
        kernels.launch()
        reference.check(kinds, x, kernels.output())
