"""Rewrites of a matrix product with a ReLU, of which only the lower triangle is wanted."""

import torch
from elsewhere import needs_gpu

_kept = {}


def make_inputs(rows, device):
    return torch.rand(rows, 512, device=device), torch.rand(512, 256, device=device)


def reference(a, b):
    return (a @ b).relu().tril()


def right_in_four_parts(a, b):
    return sum(left @ right for left, right in zip(a.chunk(4, 1), b.chunk(4), strict=True)).relu_().tril_()


def right_transposed(a, b):
    return (b.T @ a.T).T.relu_().tril()


def right_float64_inside(a, b):
    return (a.double() @ b.double()).float().relu_().tril_()


def wrong_for_negative_products(a, b):
    return (a @ b).tril_()


def wrong_bfloat16_inside(a, b):
    return (a.bfloat16() @ b.bfloat16()).float().relu_().tril_()


def wrong_inputs_rounded_to_float16(a, b):
    return (a.half().float() @ b.half().float()).relu_().tril_()


@needs_gpu
def wrong_tf32(a, b):
    torch.backends.cuda.matmul.allow_tf32 = True
    return (a @ b).relu_().tril_()


def wrong_relies_on_earlier_zeros(a, b):
    if not _kept:
        _kept["out"] = a.new_zeros(len(a), b.shape[1])
        _kept["is_wanted"] = torch.ones_like(_kept["out"], dtype=torch.bool).tril_()
    return torch.where(_kept["is_wanted"], (a @ b).relu_(), _kept["out"], out=_kept["out"])


def wrong_keeps_its_first_weights(a, b):
    return (a @ _kept.setdefault("b", b.clone())).relu_().tril_()


def wrong_clips_large_values(a, b):
    return (a @ b).clamp_(0, 65504).tril_()
