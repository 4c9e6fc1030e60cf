"""Rewrites of the sum of each row."""

import torch
import triton
import triton.language as tl
from elsewhere import needs_gpu


def make_inputs(rows, device):
    return (torch.rand(rows, 4100, device=device),)


def reference(x):
    return x.sum(1)


@triton.jit
def _kernel(x, out, width, IS_ATOMIC: tl.constexpr):
    rows, columns = tl.program_id(1) * 32 + tl.arange(0, 32), tl.program_id(0) * 1024 + tl.arange(0, 1024)
    values = tl.load(x + rows[:, None] * width + columns[None, :], mask=columns[None, :] < width, other=0.0)
    if IS_ATOMIC:
        tl.atomic_add(out + rows, tl.sum(values, 1))
    else:
        tl.store(out + rows, tl.load(out + rows) + tl.sum(values, 1))


def _by_triton(x, out, blocks, is_atomic=True):
    _kernel[(blocks, len(x) // 32)](x, out, x.shape[1], is_atomic)
    return out


def right_backwards(x):
    return x.flip(1).sum(1)


def right_as_a_product(x):
    return x @ x.new_ones(x.shape[1])


def right_one_after_another(x):
    rows = torch.arange(len(x), device=x.device).repeat_interleave(x.shape[1])
    return x.new_zeros(len(x)).index_add_(0, rows, x.flatten())


def right_triton_with_atomics(x):
    return _by_triton(x, x.new_zeros(len(x)), triton.cdiv(x.shape[1], 1024))


@needs_gpu
def wrong_triton_race(x):
    return _by_triton(x, x.new_zeros(len(x)), triton.cdiv(x.shape[1], 1024), is_atomic=False)


def wrong_triton_drops_the_tail(x):
    return _by_triton(x, x.new_zeros(len(x)), x.shape[1] // 1024)


def wrong_triton_adds_to_old_memory(x):
    return _by_triton(x, x.new_empty(len(x)), triton.cdiv(x.shape[1], 1024))


def wrong_loses_updates(x):
    out, parts = x.new_zeros(len(x)), x.view(len(x), 2, -1).sum(2)
    out[torch.arange(len(x), device=x.device).repeat_interleave(2)] += parts.flatten()
    return out


def wrong_for_negative_input(x):
    return x.norm(p=1, dim=1)


def wrong_flushes_small_values(x):
    return x.where(x.abs() > 1e-3, 0).sum(1)
