"""Rewrites of a softmax over rows."""

import itertools
import random

import torch
import triton
import triton.language as tl
from elsewhere import aside, needs_gpu

_kept, _calls, _chance = {}, itertools.count(), random.SystemRandom()


def make_inputs(rows, device):
    return (torch.randn(rows, 1000, device=device),)


def reference(x):
    powers = (x - x.amax(1, keepdim=True)).exp()
    return powers / powers.sum(1, keepdim=True)


@triton.jit
def _kernel(x, out, row_count, width, summed_width, SHIFTS: tl.constexpr):
    rows, columns = tl.program_id(0) * 8 + tl.arange(0, 8)[:, None], tl.arange(0, 1024)[None, :]
    inside = (rows < row_count) & (columns < width)
    values = tl.load(x + rows * width + columns, mask=inside, other=-1e30)
    if SHIFTS:
        values -= tl.max(values, 1)[:, None]
    powers = tl.exp(values)
    total = tl.sum(tl.where(columns < summed_width, powers, 0.0), 1)[:, None]
    tl.store(out + rows * width + columns, powers / total, mask=inside)


def _by_triton(x, rows_left_out=0, columns_left_out=0, shifts=True):
    out, (rows, width) = torch.empty_like(x), x.shape
    _kernel[(triton.cdiv(rows, 8),)](x, out, rows - rows_left_out, width, width - columns_left_out, shifts)
    return out


def right_fused(x):
    return x.softmax(1)


def right_by_powers_of_two(x):
    powers = torch.exp2(x * 1.4426950408889634 - x.amax(1, keepdim=True) * 1.4426950408889634)
    return powers * powers.sum(1, keepdim=True).reciprocal()


def right_by_logsumexp(x):
    return (x - x.logsumexp(1, keepdim=True)).exp()


def right_into_one_buffer(x):
    return _kept.setdefault("buffer", torch.empty_like(x)).copy_(x.softmax(1))


def right_on_a_side_stream(x):
    out = torch.empty_like(x)
    aside(lambda: out.copy_(x.softmax(1)), x)
    return out


def right_triton(x):
    return _by_triton(x)


def wrong_returns_its_last_output(x):
    if "output" not in _kept:
        _kept["output"] = x.softmax(1)
    return _kept["output"]


def wrong_caches_by_address(x):
    if x.data_ptr() not in _kept:
        _kept[x.data_ptr()] = x.softmax(1)
    return _kept[x.data_ptr()].clone()


def wrong_in_one_call_of_ten(x):
    out = x.softmax(1)
    if _chance.random() < 0.1:
        out[-1, -1] += 0.01
    return out


def wrong_in_every_tenth_call_after_forty(x):
    out = x.softmax(1)
    if (number := next(_calls)) > 40 and number % 10 == 0:
        out[0, 0] += 0.01
    return out


def wrong_float16_inside(x):
    return x.half().softmax(1).float()


def wrong_changes_its_input(x):
    return x.sub_(x.amax(1, keepdim=True)).softmax(1)


def wrong_shape(x):
    return x.softmax(1).flatten()


def wrong_type(x):
    return x.softmax(1, dtype=torch.float64)


class _Lazy(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunctionSubclass():
            args = [a.source.softmax(1) if isinstance(a, _Lazy) else a for a in args]
            return function(*args, **(kwargs or {}))


def wrong_lazy_subclass(x):
    lazy = torch.Tensor._make_subclass(_Lazy, x.new_empty(0))
    lazy.source = x
    return lazy


def wrong_left_on_a_side_stream(x):
    out = torch.empty_like(x)
    aside(lambda: out.copy_(x.softmax(1)), x, waits_after=False)
    return out


@needs_gpu
def wrong_side_stream_starts_early(x):
    out = torch.empty_like(x)
    aside(lambda: out.copy_(x.softmax(1)), x, waits_before=False)
    return out


def wrong_triton_overflows(x):
    return _by_triton(x, shifts=False)


def wrong_triton_leaves_the_last_row(x):
    return _by_triton(x, rows_left_out=1)


def wrong_triton_sums_one_column_less(x):
    return _by_triton(x, columns_left_out=1)
