"""A call of about 1 ms at a `scale` of 1."""

from itertools import repeat


def loop(scale=1.0, case=0):
    total = 0.5
    for _ in repeat(None, round(25_000 * scale)):
        total = total * 0.5 + 1.0
