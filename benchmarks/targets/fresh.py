"""The same kernels with inputs that stay, and with those that benchctl makes for each call."""

import torch

KERNELS = {"softmax": lambda x: x.softmax(1), "product": lambda x: x @ x.T}


def make_inputs(rows):
    return (torch.randn(rows, 2048, device="cuda"),)


def reference(x, kernel):
    return KERNELS[kernel](x)


def candidate(x, kernel):
    return KERNELS[kernel](x)


def unchanging(rows, kernel):
    (x,) = make_inputs(rows)
    yield lambda: KERNELS[kernel](x)
