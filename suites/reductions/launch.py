"""Launches one config on a tensor, on a CUDA GPU or in Triton's interpreter."""

import os
import sys
from collections.abc import Callable
from functools import cache, lru_cache
from types import ModuleType

import torch

from .cache import INTERPRETER
from .choice import GENERAL, candidates
from .shapes import Shape
from .tiles import tile_for

Signature = tuple[tuple[int, ...], tuple[int, ...], torch.dtype, torch.device]
"""A tensor's sizes, strides, dtype and device."""

KEPT_PLANS = 1024
_ALIGNMENT = 16  # Triton compiles one version for addresses that are multiples of this, and one for the rest.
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


def signature_of(x: torch.Tensor) -> Signature:
    if not isinstance(x, torch.Tensor):
        raise TypeError(f"x must be a torch.Tensor, not {type(x).__name__}")
    return x.shape, x.stride(), x.dtype, x.device


def shape_of(signature: Signature) -> Shape:
    sizes, strides, dtype, _ = signature
    if dtype not in _DTYPE_NAMES:
        raise TypeError(f"x must be bfloat16 or float16, not {dtype}")
    if len(sizes) != 5:
        raise ValueError(f"x must have the five axes (B, C, T, H, W), and its shape is {tuple(sizes)}")
    return Shape(tuple(sizes), strides, _DTYPE_NAMES[dtype])


def launch(x: torch.Tensor, config: int) -> torch.Tensor:
    return plan_for(signature_of(x), config)(x)


class Plan:
    """A config's launch on tensors of one signature. Working it out takes longer than most kernels run."""

    def __init__(self, signature: Signature, config: int) -> None:
        shape, device = shape_of(signature), signature[-1]
        if config not in candidates(shape.channels):
            raise ValueError(f"config {config} is no candidate for C = {shape.channels}")
        if not (device.type == "cuda" or (device.type == "cpu" and is_interpreted())):
            raise ValueError(
                f"x is on {device}: move it to a CUDA GPU, "
                "or set TRITON_INTERPRET=1 before Triton is imported"
            )
        self.config, self._shape = config, shape
        self._index = device.index if device.type == "cuda" else -1
        self._relaunch: Callable[[int, int], None] | None = None

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        y = torch.empty_like(x, memory_format=torch.channels_last_3d)
        if self._relaunch:
            x_at, y_at = x.data_ptr(), y.data_ptr()
            if not (x_at | y_at) % _ALIGNMENT and torch.cuda.current_device() == self._index:
                self._relaunch(x_at, y_at)
                return y
        if y.numel():
            with torch.cuda.device(self._index):  # Triton launches on the current one.
                if len(x) <= _MOST_ITEMS:
                    self._relaunch = _fill(y, x, self._shape, self.config) or self._relaunch
                else:
                    for y_part, x_part in zip(y.split(_MOST_ITEMS), x.split(_MOST_ITEMS), strict=True):
                        _fill(y_part, x_part, shape_of(signature_of(x_part)), self.config)
        return y


plan_for = lru_cache(maxsize=KEPT_PLANS)(Plan)


def _fill(y: torch.Tensor, x: torch.Tensor, shape: Shape, config: int) -> Callable[[int, int], None] | None:
    """Returns, where it can, the same launch for other aligned addresses, without Triton's dispatch."""
    kernels = load_kernels()
    items, channels, frames, height, width = shape.sizes
    stride_b, stride_c, stride_t, stride_h, stride_w = shape.strides
    pixels, spacing = frames * height * width, _pixel_spacing(shape)
    tile = tile_for(config, channels, channels_last=stride_c == 1)
    # Zeros for what goes unused, since Triton compiles anew for each pattern of multiples of 16.
    walk = (height, width, stride_t, stride_h, stride_w) if spacing is None else (0, 0, 0, 0, spacing)
    is_wide = max(shape.span, y.numel()) > 2**31 - tile.pixels * tile.channels
    constants = (channels, tile.pixels, tile.channels, spacing is not None, is_wide)
    arguments = (pixels, stride_b, stride_c, *walk, *constants)
    single_read = kernels.single_read if stride_c == 1 else kernels.transposing
    kernel = kernels.general if config == GENERAL else single_read
    grid = (-(-pixels // tile.pixels), items, 1)
    # Fused multiply-adds are no longer the default from Triton 3.10 on.
    compiled = kernel[grid](x, y, *arguments, num_warps=tile.warps, enable_fp_fusion=True)
    if not kernels.CAN_RELAUNCH or (x.data_ptr() | y.data_ptr()) % _ALIGNMENT:
        return None
    run = compiled[grid]
    return lambda x_at, y_at: run(x_at, y_at, *arguments)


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
