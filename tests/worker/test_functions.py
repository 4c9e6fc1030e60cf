"""What is timed for each kind of function."""

import asyncio
import contextlib
import functools
import time

import pytest

from benchctl.backends.cpu import CpuBackend
from benchctl.common.errors import UsageError
from benchctl.common.protocol import Finished
from benchctl.worker.sources.functions import measure_function
from support import run_trial


def trial_of(function, **point):
    def measure(build):
        return Finished(fields=run_trial(build, CpuBackend(None), 0, 0))

    return measure_function(function, "fn", point, measure).fields


def passing(function):
    return functools.wraps(function)(lambda *args, **keywords: function(*args, **keywords))


async def awaited(s):
    await asyncio.sleep(s)


def yields_async(s):
    yield functools.partial(awaited, s)


@passing
def decorated(s):
    yield lambda: time.sleep(s)


@contextlib.contextmanager
def managed(s):
    yield lambda: time.sleep(s)


class Sleeper:
    def __call__(self, s):
        time.sleep(s)


def returns_call():
    return lambda: 1


def returns_method():
    return [].sort


def streams():
    yield from range(3)


def twice():
    yield int
    yield int


@functools.cache
def cached():
    return 1


@pytest.mark.parametrize("function", [awaited, yields_async, decorated, managed, Sleeper()])
def test_the_work_itself_is_timed(function):
    assert min(trial_of(function, s=0.01)["samples"]) > 0.009


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (returns_call, "write `yield` in place of `return`"),
        (returns_method, "write `yield` in place of `return`"),
        (streams, "must yield the call to time"),
        (twice, "yields twice"),
    ],
)
def test_work_that_would_never_be_timed_fails(function, message):
    with pytest.raises(UsageError, match=message):
        trial_of(function)


def test_a_cached_function_gets_a_notice():
    assert [notice["kind"] for notice in trial_of(cached)["notices"]] == ["cached"]
    assert "notices" not in trial_of(awaited, s=0)
