"""y = v * sigmoid(v), where v = x / sqrt(mean over C of x^2 + 1e-6), in float32.

A program owns a tile of pixels (positions in T x H x W) of one batch item, with all their channels, so that
no sum crosses programs. The output is channels-last. Triton compiles a version for each stride that is 1
and lays the loads along it, which makes a channels-first tile pass through shared memory.

`WIDE` says that an offset may pass 2^31. `FLAT`, that pixels are evenly spaced, `stride_w` apart.
`C` is a constant, since up to Triton 3.6 the interpreter cannot loop to an argument under NumPy 2.4.
"""

# Triton gives annotations a meaning of its own.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators, allow-untyped-calls

import torch
import triton
import triton.language as tl

INTERPRETED = not isinstance(tl.sum, triton.JITFunction)
CAN_RELAUNCH = not INTERPRETED and tuple(map(int, triton.__version__.split(".")[:2])) >= (3, 3)
"""Whether a compiled kernel takes the same arguments as its source, constants included."""
_HAS_PTX = tl.constexpr(not INTERPRETED and not torch.version.hip)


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
    x_ptr, y_ptr, pixels, stride_b, stride_c, height, width, stride_t, stride_h, stride_w, C: tl.constexpr,
    TILE_PIXELS: tl.constexpr, TILE_CHANNELS: tl.constexpr, FLAT: tl.constexpr, WIDE: tl.constexpr,
):  # fmt: skip
    """Any C: one pass over the channels for the sum, and another for the output."""
    INDEX: tl.constexpr = tl.int64 if WIDE else tl.int32
    item = tl.program_id(1).to(INDEX)
    pixel = tl.program_id(0).to(INDEX) * TILE_PIXELS + tl.arange(0, TILE_PIXELS)
    offsets = item * stride_b + _pixel_offsets(pixel, height, width, stride_t, stride_h, stride_w, FLAT)
    sources = x_ptr + offsets[:, None]
    targets = y_ptr + ((item * pixels + pixel) * C)[:, None]
    is_pixel = (pixel < pixels)[:, None]

    squares = tl.zeros((TILE_PIXELS, TILE_CHANNELS), tl.float32)
    for first in range(0, C, TILE_CHANNELS):
        channel = (first + tl.arange(0, TILE_CHANNELS)).to(INDEX)[None, :]
        x = tl.load(sources + channel * stride_c, is_pixel & (channel < C), other=0.0).to(tl.float32)
        squares += x * x
    sum_of_squares = tl.sum(squares, axis=1)

    for first in range(0, C, TILE_CHANNELS):
        channel = (first + tl.arange(0, TILE_CHANNELS)).to(INDEX)[None, :]
        inside = is_pixel & (channel < C)
        x = tl.load(sources + channel * stride_c, inside, eviction_policy="evict_first").to(tl.float32)
        tl.store(targets + channel, _activate(x, sum_of_squares, C).to(y_ptr.dtype.element_ty), inside)


@triton.jit
def single_read(
    x_ptr, y_ptr, pixels, stride_b, stride_c, height, width, stride_t, stride_h, stride_w, C: tl.constexpr,
    TILE_PIXELS: tl.constexpr, TILE_CHANNELS: tl.constexpr, FLAT: tl.constexpr, WIDE: tl.constexpr,
):  # fmt: skip
    """For channels-last, with C equal to TILE_CHANNELS. The tile stays in registers after the sum."""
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


@triton.jit
def _widened(x):
    if _HAS_PTX and x.dtype == tl.bfloat16:  # Triton's own conversion takes three instructions for a pair.
        ptx: tl.constexpr = "{.reg .b32 w; mov.b32 w, $2; shl.b32 $0, w, 16; and.b32 $1, w, 0xffff0000;}"
        wide = tl.inline_asm_elementwise(ptx, "=r,=r,r", [x], tl.float32, is_pure=True, pack=2)
    else:
        wide = x.to(tl.float32)
    return wide


@triton.jit
def _reciprocal(x):
    if _HAS_PTX:  # A division would also guard against a range that cannot occur here.
        ptx: tl.constexpr = "rcp.approx.ftz.f32 $0, $1;"
        reciprocal = tl.inline_asm_elementwise(ptx, "=r,r", [x], tl.float32, is_pure=True, pack=1)
    else:
        reciprocal = 1.0 / x
    return reciprocal


@triton.jit
def _activate_in_pairs(x, sum_of_squares, channels):
    """v * sigmoid(v) is t / d, for t = -v log2(e) and d = -log2(e) (1 + 2^t).

    The special-function unit sets the pace, so two neighbours share one reciprocal: 1 / a is b / (a b).
    With at most 1024 channels |v| is at most 32, and the product cannot overflow.
    """
    t = x * (tl.rsqrt(sum_of_squares * (1.0 / channels) + 1e-6) * -1.4426950408889634)[None, :, None]
    d = tl.exp2(t) * -1.4426950408889634 - 1.4426950408889634
    t_even, t_odd = tl.split(tl.reshape(t, (x.shape[0], x.shape[1], x.shape[2] // 2, 2)))
    even, odd = tl.split(tl.reshape(d, (x.shape[0], x.shape[1], x.shape[2] // 2, 2)))
    shared = _reciprocal(even * odd)
    return tl.join(t_even * (odd * shared), t_odd * (even * shared))


@triton.jit
def transposing(
    x_ptr, y_ptr, pixels, stride_b, stride_c, height, width, stride_t, stride_h, stride_w, C: tl.constexpr,
    TILE_PIXELS: tl.constexpr, TILE_CHANNELS: tl.constexpr, FLAT: tl.constexpr, WIDE: tl.constexpr,
):  # fmt: skip
    """`single_read` for channels-first. It transposes first, so that a pixel's sum stays within a warp."""
    INDEX: tl.constexpr = tl.int64 if WIDE else tl.int32
    # A row is a run of one pixel's channels, no longer than a warp stores at once. Warps take rows in turn.
    RUN: tl.constexpr = min(TILE_CHANNELS, 256)
    RUNS: tl.constexpr = TILE_CHANNELS // RUN
    # Neighbouring programs read the rest of a narrow tile's cache lines.
    EVICTION: tl.constexpr = "evict_last" if TILE_PIXELS <= 16 else ""
    item, row = tl.program_id(1).to(INDEX), tl.arange(0, RUNS * TILE_PIXELS)[:, None]
    pixel = tl.program_id(0).to(INDEX) * TILE_PIXELS + row % TILE_PIXELS
    offsets = item * stride_b + _pixel_offsets(pixel, height, width, stride_t, stride_h, stride_w, FLAT)
    channel = (row // TILE_PIXELS * RUN + tl.arange(0, RUN)[None, :]).to(INDEX)
    targets = y_ptr + (item * pixels + pixel) * TILE_CHANNELS + channel

    x = tl.load(x_ptr + offsets + channel * stride_c, pixel < pixels, eviction_policy=EVICTION)
    if _HAS_PTX:  # This loads nothing. It gives x the store's layout, which Triton would leave until last.
        x = tl.load(targets, pixels < 0, other=x)
    x = tl.reshape(_widened(x), (RUNS, TILE_PIXELS, RUN))
    y = _activate_in_pairs(x, tl.sum(tl.sum(x * x, axis=0), axis=1), TILE_CHANNELS)
    tl.store(targets, tl.reshape(y, targets.shape).to(y_ptr.dtype.element_ty), pixel < pixels)
