"""The operation in plain torch, and the check of an output against its float64 result."""

import torch

_PART_ELEMENTS = 2**25  # Bounds the float64 temporaries.


def formula(x: torch.Tensor) -> torch.Tensor:
    v = x / torch.sqrt((x * x).mean(dim=1, keepdim=True) + 1e-6)
    return v * torch.sigmoid(v)


def eager(x: torch.Tensor) -> torch.Tensor:
    return formula(x.float()).to(x.dtype, memory_format=torch.channels_last_3d)


def check(x: torch.Tensor, y: torch.Tensor) -> None:
    """Every element must lie within one unit in the last place of the rounded float64 result."""
    if (y.shape, y.dtype) != (x.shape, x.dtype):
        raise AssertionError(f"the output is {y.dtype} {tuple(y.shape)}, not {x.dtype} {tuple(x.shape)}")
    if not y.is_contiguous(memory_format=torch.channels_last_3d):
        raise AssertionError(f"the output is not channels-last: its strides are {y.stride()}")
    if wrong := _count_wrong(x, y):
        raise AssertionError(
            f"{wrong} of {y.numel()} elements are off by more than one unit in the last place"
        )


def _count_wrong(x: torch.Tensor, y: torch.Tensor) -> int:
    longest = max((0, 2, 3, 4), key=x.size)
    if x.numel() > _PART_ELEMENTS and x.size(longest) > 1:
        return sum(map(_count_wrong, x.chunk(2, longest), y.chunk(2, longest)))
    expected = formula(x.double()).to(x.dtype)
    return int(((_rank(y) - _rank(expected)).abs() > 1).logical_or(~y.isfinite()).sum())


def _rank(values: torch.Tensor) -> torch.Tensor:
    """Integers that are consecutive where the 16-bit floats are, with both zeros at 0."""
    bits = values.view(torch.int16).int()
    return torch.where(bits < 0, -(bits & 0x7FFF), bits)
