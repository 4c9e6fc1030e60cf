"""Which of a worker's libraries could as well have been imported before the workload's own code."""

from __future__ import annotations

import os
import sys

SLOW_TO_IMPORT = ("torch", "scipy", "pandas", "sklearn", "numba", "triton", "cupy", "sympy")
"""Each takes a good part of a second or more to import, and leaves a process that can fork."""
SHAREABLE = (*SLOW_TO_IMPORT, "numpy", "array_api_compat")
# What those libraries, and pytest, set for themselves.
_THEIR_VARIABLES = (
    *("KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK", "CUDA_MODULE_LOADING", "TORCHINDUCTOR_CACHE_DIR"),
    *("TRITON_CACHE_DIR", "PYTEST_VERSION", "PYTEST_CURRENT_TEST"),
)


class Preloadable:
    def __init__(self) -> None:
        self._variables = _variables()
        self.modules: list[str] = []

    def note(self) -> None:
        """Before the first call, whose own imports are part of its time.

        A workload that sets a variable, such as OMP_NUM_THREADS, may have meant it for an import.
        """
        is_untouched = _variables() == self._variables
        self.modules = [m for m in list(sys.modules) if is_untouched and m.partition(".")[0] in SHAREABLE]


def _variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _THEIR_VARIABLES}
