"""The kernels' names and the sizes that follow from a cell of the grid. No array library is needed here."""

from typing import Literal, get_args

Kernel = Literal["rolling_sumsq", "realized_fused", "regression_stats", "garch_nll_P1", "garch_nll_P64"]

KERNELS: tuple[Kernel, ...] = get_args(Kernel)
GPU_BACKENDS = ("metal", "vulkan")
CHUNK = 4096
"""The returns that one GPU workgroup sums."""


def parameter_sets(kernel: str) -> int:
    return 64 if kernel == "garch_nll_P64" else 1


def values_in(kernel: str, series: int, n: int, k: int) -> int:
    if kernel.startswith("garch"):
        return series * (n + 4 * parameter_sets(kernel))
    return series * n * (k + 1 if kernel == "regression_stats" else 1)


def chunks(n: int) -> int:
    return -(-n // CHUNK)
