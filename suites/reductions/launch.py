"""Launches one config on a tensor, on a CUDA GPU or in Triton's interpreter."""

import os
import sys
from functools import cache
from types import ModuleType

import torch

from .cache import INTERPRETER
from .choice import GENERAL, candidates
from .shapes import Shape
from .tiles import tile_for

_DTYPE_NAMES = {torch.bfloat16: "bfloat16", torch.float16: "float16"}
_MOST_ITEMS = 65535  # CUDA's limit on a grid's second axis.


def prefer_interpreter() -> None:
    """Triton decides between compiler and interpreter once, as it is imported."""
    if "triton" not in sys.modules:
        os.environ["TRITON_INTERPRET"] = "1"


@cache
def load_kernels() -> ModuleType:
    if not torch.cuda.is_available():
        prefer_interpreter()
    from . import kernels

    return kernels


def is_interpreted() -> bool:
    return bool(load_kernels().INTERPRETED)


@cache
def describe_device(device: torch.device) -> str:
    """The device as the cache's keys name it."""
    versions = f"cuda{torch.version.cuda}|torch{torch.__version__}"
    if device.type != "cuda" or is_interpreted():
        return f"{INTERPRETER}|sm00|0|{versions}"
    card = torch.cuda.get_device_properties(device)
    return f"{card.name}|sm{card.major}{card.minor}|{card.multi_processor_count}|{versions}"


def shape_of(x: torch.Tensor) -> Shape:
    if not isinstance(x, torch.Tensor):
        raise TypeError(f"x must be a torch.Tensor, not {type(x).__name__}")
    if x.dtype not in _DTYPE_NAMES:
        raise TypeError(f"x must be bfloat16 or float16, not {x.dtype}")
    if x.ndim != 5:
        raise ValueError(f"x must have the five axes (B, C, T, H, W), and its shape is {tuple(x.shape)}")
    return Shape(tuple(x.shape), x.stride(), _DTYPE_NAMES[x.dtype])


def launch(x: torch.Tensor, config: int) -> torch.Tensor:
    shape = shape_of(x)
    if config not in candidates(shape.channels):
        raise ValueError(f"config {config} is no candidate for C = {shape.channels}")
    if not (x.is_cuda or (x.is_cpu and is_interpreted())):
        raise ValueError(
            f"x is on {x.device}: move it to a CUDA GPU, or set TRITON_INTERPRET=1 before Triton is imported"
        )
    y = torch.empty_like(x, memory_format=torch.channels_last_3d)
    if y.numel():
        with torch.cuda.device(x.get_device() if x.is_cuda else -1):  # Triton launches on the current one.
            if len(x) <= _MOST_ITEMS:
                _fill(y, x, shape, config)
            else:
                for y_part, x_part in zip(y.split(_MOST_ITEMS), x.split(_MOST_ITEMS), strict=True):
                    _fill(y_part, x_part, shape_of(x_part), config)
    return y


def _fill(y: torch.Tensor, x: torch.Tensor, shape: Shape, config: int) -> None:
    kernels = load_kernels()
    items, channels, frames, height, width = shape.sizes
    stride_b, stride_c, stride_t, stride_h, stride_w = shape.strides
    pixels, spacing = frames * height * width, _pixel_spacing(shape)
    tile = tile_for(config, channels, channels_last=stride_c == 1)
    # Zeros for what goes unused, since Triton compiles anew for each pattern of multiples of 16.
    walk = (height, width, stride_t, stride_h, stride_w) if spacing is None else (0, 0, 0, 0, spacing)
    kernel = kernels.general if config == GENERAL else kernels.single_read
    kernel[-(-pixels // tile.pixels), items](
        *(x, y, channels, pixels, stride_b, stride_c, *walk),
        TILE_PIXELS=tile.pixels,
        TILE_CHANNELS=tile.channels,
        FLAT=spacing is not None,
        WIDE=max(shape.span, y.numel()) > 2**31 - tile.pixels * tile.channels,
        num_warps=tile.warps,
    )


def _pixel_spacing(shape: Shape) -> int | None:
    """The one stride that leads from each pixel to the next, if there is one."""
    spacing, inner_pixels = None, 1
    for size, stride in zip(shape.sizes[:1:-1], shape.strides[:1:-1], strict=True):
        if size > 1:
            spacing = stride if spacing is None else spacing
            if stride != spacing * inner_pixels:
                return None
            inner_pixels *= size
    return spacing or 0
