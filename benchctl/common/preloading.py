"""Tells which of a worker's libraries a fork server could import before the workload's own code."""

from __future__ import annotations

import os
import sys

SLOW_TO_IMPORT = ("torch", "scipy", "pandas", "sklearn", "numba", "triton", "cupy", "sympy")
"""Each takes a good part of a second or more to import, and leaves a process that can fork."""
SHAREABLE = (*SLOW_TO_IMPORT, "numpy", "array_api_compat")
# Those libraries and pytest set these variables themselves, so a change in them is not the workload's.
_LIBRARY_VARIABLES = (
    *("KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK", "CUDA_MODULE_LOADING", "TORCHINDUCTOR_CACHE_DIR"),
    *("TRITON_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "CUPY_SEED", "PYTEST_VERSION", "PYTEST_CURRENT_TEST"),
)


class Preloadable:
    def __init__(self) -> None:
        self._variables = _variables()
        self.modules: list[str] = []

    def note(self) -> None:
        """Records the modules so far. It must precede the first call, whose imports are part of its time.

        A workload that sets a variable, such as OMP_NUM_THREADS, may have meant it for an import, so
        nothing may then be imported ahead of it.
        """
        if _variables() == self._variables:
            self.modules = [name for name in list(sys.modules) if name.partition(".")[0] in SHAREABLE]
        else:
            self.modules = []


def _variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LIBRARY_VARIABLES}
