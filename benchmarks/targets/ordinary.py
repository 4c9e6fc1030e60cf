"""Healthy workloads, on which no warning should fire."""

import random


def loop():
    return sum(i * i for i in range(10_000))


def copy():
    data = bytearray(b"x") * 20_000_000
    yield data.copy


def product():
    import numpy as np

    matrix = np.random.default_rng(0).random((200, 200))
    yield lambda: matrix @ matrix


def jitted():
    import numba

    total = numba.njit(lambda n: sum([i % 7 for i in range(n)]))
    yield lambda: total(100_000)


def compiled():
    import torch

    values, function = torch.linspace(0, 1, 10_000), torch.compile(lambda x: (x.sin() + x).sum())
    yield lambda: function(values)


def drawn():
    return [random.random() for _ in range(5_000)]
