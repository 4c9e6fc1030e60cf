"""y = v * sigmoid(v), where v = x / sqrt(mean over C of x^2 + 1e-6), in float32.

A program owns a tile of pixels (positions in T x H x W) of one batch item, with all their channels, so that
no sum crosses programs. The output is channels-last. Triton compiles a version for each stride that is 1
and lays the loads along it, which makes a channels-first tile pass through shared memory before its store.

`WIDE` says that an offset may pass 2^31. `FLAT`, that pixels are evenly spaced, `stride_w` apart.
"""

# Triton gives annotations a meaning of its own.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators, allow-untyped-calls

import triton
import triton.language as tl

INTERPRETED = not isinstance(tl.sum, triton.JITFunction)


@triton.jit
def _pixel_offsets(pixel, height, width, stride_t, stride_h, stride_w, FLAT: tl.constexpr):
    if FLAT:
        offsets = pixel * stride_w
    else:
        row = pixel // width
        offsets = row // height * stride_t + row % height * stride_h + pixel % width * stride_w
    return offsets


@triton.jit
def _activate(x, sum_of_squares, channels):
    """v * sigmoid(v) is x / (rms + rms * e^(-x / rms)), which leaves the least to do per element."""
    mean_square = (sum_of_squares * (1.0 / channels) + 1e-6)[:, None]
    scale = tl.rsqrt(mean_square)
    rms = mean_square * scale
    # The square of an rsqrt takes fewer instructions than a division. The still shorter form through
    # tanh cancels for negative v, and misses the last place.
    root = tl.rsqrt(rms + rms * tl.exp2(x * (scale * -1.4426950408889634)))
    return x * root * root


@triton.jit
def general(
    x_ptr, y_ptr, channels, pixels, stride_b, stride_c, height, width, stride_t, stride_h, stride_w,
    TILE_PIXELS: tl.constexpr, TILE_CHANNELS: tl.constexpr, FLAT: tl.constexpr, WIDE: tl.constexpr,
):  # fmt: skip
    """Any C: one pass over the channels for the sum, and another for the output."""
    INDEX: tl.constexpr = tl.int64 if WIDE else tl.int32
    item = tl.program_id(1).to(INDEX)
    pixel = tl.program_id(0).to(INDEX) * TILE_PIXELS + tl.arange(0, TILE_PIXELS)
    offsets = item * stride_b + _pixel_offsets(pixel, height, width, stride_t, stride_h, stride_w, FLAT)
    sources = x_ptr + offsets[:, None]
    targets = y_ptr + ((item * pixels + pixel) * channels)[:, None]
    is_pixel = (pixel < pixels)[:, None]

    squares = tl.zeros((TILE_PIXELS, TILE_CHANNELS), tl.float32)
    for first in range(0, channels, TILE_CHANNELS):
        channel = (first + tl.arange(0, TILE_CHANNELS)).to(INDEX)[None, :]
        x = tl.load(sources + channel * stride_c, is_pixel & (channel < channels), other=0.0).to(tl.float32)
        squares += x * x
    sum_of_squares = tl.sum(squares, axis=1)

    for first in range(0, channels, TILE_CHANNELS):
        channel = (first + tl.arange(0, TILE_CHANNELS)).to(INDEX)[None, :]
        inside = is_pixel & (channel < channels)
        x = tl.load(sources + channel * stride_c, inside, eviction_policy="evict_first").to(tl.float32)
        tl.store(targets + channel, _activate(x, sum_of_squares, channels).to(y_ptr.dtype.element_ty), inside)


@triton.jit
def single_read(
    x_ptr, y_ptr, channels, pixels, stride_b, stride_c, height, width, stride_t, stride_h, stride_w,
    TILE_PIXELS: tl.constexpr, TILE_CHANNELS: tl.constexpr, FLAT: tl.constexpr, WIDE: tl.constexpr,
):  # fmt: skip
    """C equals TILE_CHANNELS, and the tile stays in registers between the sum and the output."""
    INDEX: tl.constexpr = tl.int64 if WIDE else tl.int32
    item = tl.program_id(1).to(INDEX)
    pixel = tl.program_id(0).to(INDEX) * TILE_PIXELS + tl.arange(0, TILE_PIXELS)
    offsets = item * stride_b + _pixel_offsets(pixel, height, width, stride_t, stride_h, stride_w, FLAT)
    channel = tl.arange(0, TILE_CHANNELS).to(INDEX)[None, :]
    is_pixel = (pixel < pixels)[:, None]

    x = tl.load(x_ptr + offsets[:, None] + channel * stride_c, is_pixel).to(tl.float32)
    y = _activate(x, tl.sum(x * x, axis=1), TILE_CHANNELS)
    targets = y_ptr + ((item * pixels + pixel) * TILE_CHANNELS)[:, None] + channel
    tl.store(targets, y.to(y_ptr.dtype.element_ty), is_pixel)
