"""This backend runs NumPy on the CPU."""

from typing import Any

import numpy

from benchctl.backends.cpu import CpuBackend


class NumpyBackend(CpuBackend):
    name = "numpy"

    def describe(self) -> dict[str, Any]:
        return {"libraries": {"numpy": numpy.__version__}}
