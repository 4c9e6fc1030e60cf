"""Rounds the operands of convolutions to TF32, while the reference runs in a wider type.

torch lets cuDNN convolve float32 in TF32 by default, and cuDNN does so for some layouts and not for others.
So a reference that happened not to get TF32 has still allowed its error.
"""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

# TF32 lacks the last 13 bits of a float32.
_LAST_STEP = 1 << 13


class ConvolvingInTf32(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(function, "__name__", "").startswith("conv"):
            args = (*map(_rounded, args[:2]), *args[2:])
        return function(*args, **(kwargs or {}))


def _rounded(operand: Any) -> Any:
    if not (isinstance(operand, torch.Tensor) and operand.dtype == torch.float64):
        return operand
    bits = operand.detach().float().view(torch.int32)
    return bits.add_(_LAST_STEP // 2).bitwise_and_(-_LAST_STEP).view(torch.float32).double()
