"""Pairs of functions that cost the same on average, though not in any one process.

Importing SciPy makes benchctl fork the workers, which then share their fork server's luck.
"""

import random

import scipy

_NAMES = {f"name{number}" for number in range(4000)}
_STEPS = range(2000, 6000)


def _walk_to(wanted):
    """The hash seed decides how far into the set a name lies."""
    return lambda: next(name for name in _NAMES if name == wanted) and None


def _count_by_address_of(library_object):
    """Any effect of an address is as good as random, so this one is made so."""
    steps = range(random.Random(id(library_object)).choice(_STEPS))
    return lambda: sum(steps) and None


def hash_seed_a():
    yield _walk_to("name1")


def hash_seed_b():
    yield _walk_to("name2")


def addresses_a():
    yield _count_by_address_of(scipy.LowLevelCallable)


def addresses_b():
    yield _count_by_address_of(scipy.show_config)
