"""The judge's rulings, with both ends of the exchange in this process."""

import dataclasses
import platform
import tracemalloc

import numpy as np
import pytest

from benchctl.backends.cpu import CpuBackend
from benchctl.common.judging import Expect, JudgeCall, ShowCall
from benchctl.worker.inputs.maker import InputMaker
from benchctl.worker.inputs.subjects import FunctionSubject
from benchctl.worker.inputs.workload import FreshInputs

TERMS = {
    "first_seed": 0,
    "may_scale": True,
    "kept_calls": 1,
    "changed_arguments": [],
    "constant_outputs": [],
    "adopts_weights": False,
}
DRAWS = [(seed, factor, None) for seed in range(3) for factor in (1, -1, 0.01, 100)]


def rulings(make, reference, rewrite, draws=DRAWS, rtol=None, atol=None):
    def worker(function):
        workload = FreshInputs(
            lambda b: (FunctionSubject(function, {}), InputMaker(make, "make", {}, b)), TERMS
        )
        workload.setup(CpuBackend(None))
        return lambda request, exchange=None: workload.answer(request, exchange)

    judge, side = worker(reference), worker(rewrite)
    for draw in draws:
        if judge(Expect(draw=draw)).is_usable:
            call = side(ShowCall(draw=draw))
            terms = {"layout": call.layout, "digests": call.digests, "at_hand": call.at_hand}
            yield judge(JudgeCall(**terms, rtol=rtol, atol=atol), side)


def faults(*arguments, **options):
    return [ruling.fault for ruling in rulings(*arguments, **options) if ruling.fault]


def normal(*shape, dtype="float32"):
    return lambda: (np.random.randn(*shape).astype(dtype),)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def unshifted(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def masked(x):
    return np.where(np.tri(*x.shape), x, np.float32(-1e9))


def through(dtype, function):
    return lambda x: function(x.astype(dtype).astype(x.dtype))


RIGHT = {
    "a long sum in order": (normal(300_000), np.sum, lambda x: x.cumsum()[-1]),
    "a Python float": (normal(1000), lambda x: float(x.sum()), lambda x: float(x[::-1].cumsum()[-1])),
    "float64 backwards": (
        normal(9, 1000, dtype="float64"),
        lambda x: x.sum(1),
        lambda x: x[:, ::-1].cumsum(1)[:, -1],
    ),
    "float16 rounded once": (
        normal(9, 99, dtype="float16"),
        softmax,
        lambda x: softmax(x.astype("f4")).astype("f2"),
    ),
    "powers of two": (normal(9, 99), np.exp, lambda x: np.exp2(x * np.float32(np.log2(np.e)))),
    "cancellation near zero": (normal(999), np.expm1, lambda x: np.exp(x) - 1),
    "a reference that overflows": (normal(9, 99), unshifted, softmax),
    "NaN for NaN": (normal(99), np.log, lambda x: np.log2(x) * np.float32(np.log(2))),
    "noise around zero": (
        normal(99, 99),
        lambda x: (x - x.mean(0)).sum(0),
        lambda x: (x - x.mean(0))[::-1].sum(0),
    ),
    "complex": (normal(64), np.fft.fft, lambda x: np.fft.ifft(x).conj() * np.float32(64)),
    "nested": (normal(9), lambda x: {"a": (x, None, "t", [])}, lambda x: {"a": [x + 0, None, "t", ()]}),
}
Box = dataclasses.make_dataclass("Box", ["x"], frozen=True)


def by_address(x):
    out = np.zeros_like(x)
    out.view("f4")[: x.size] = x.view("f4")[: x.size] * 1e-3
    return out


def unique_in_place(values, shortens=True):
    values[: None if shortens else len(set(values))] = sorted(set(values))


WRONG = {
    "zeros for a reference that reads bytes": (normal(99), by_address, np.zeros_like),
    "small columns beside a large one": (
        lambda: (np.random.rand(4096, 3) * [1e12, 1, 1],),
        lambda x: x * 2,
        lambda x: x * [2, 0, 0],
    ),
    "inside a dataclass": (lambda: (Box(np.random.rand(99)),), lambda b: abs(b.x), lambda b: b.x + 0),
    "a list of floats": (lambda: (np.random.rand(99).tolist(),), lambda v: list(map(abs, v)), list),
    "strides of inputs with a fixed seed": (
        lambda: (np.random.default_rng(0).random((9, 40))[:, :20],),
        np.copy,
        lambda x: np.lib.stride_tricks.as_strided(x, x.shape, (160, 8)).copy(),
    ),
    "an argument that should shrink": (
        lambda: (np.random.randint(0, 99, 200).tolist(),),
        unique_in_place,
        lambda values: unique_in_place(values, shortens=False),
    ),
    "a mask": (normal(99), lambda x: np.ma.masked_less(x, 0), lambda x: np.ma.masked_less(x, 1)),
    "tiny float64": (normal(99, dtype="float64"), lambda x: x * 1e-60, lambda x: x * 0),
    "a reference that misreads a wider type": (
        lambda: (np.random.rand(99).astype("f4"),),
        lambda x: np.frombuffer(x.tobytes(), "f4")[:99].clip(0, 99),
        lambda x: x.clip(None, 99),
    ),
    "float16 inside a sum": (normal(9, 4096), lambda x: x.sum(1), through("f2", lambda x: x.sum(1))),
    "float32 inside float64": (normal(9, 99, dtype="float64"), softmax, through("f4", softmax)),
    "overflow": (normal(9, 99), softmax, unshifted),
    "beside a mask": (normal(99, 99), masked, lambda x: masked(x * np.float32(1.001))),
    "steps": (lambda: (np.random.rand(99_999).astype("f4") * 99,), np.floor, np.trunc),
    "one large integer": (lambda: (np.random.randint(2**60, 2**61, 9),), np.copy, lambda x: x + 1),
    "sorting the input": (normal(99), np.sort, lambda x: (x.sort(), x)[1]),
    "negating the input": (normal(100), np.negative, lambda x: np.negative(x, out=x)),
    "a missing part": (normal(9), lambda x: (x, x), lambda x: (x,)),
    "a reference that is random": (
        normal(999),
        lambda x: x * np.random.rand(999),
        lambda x: x * np.ones(999) / 2,
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_another_order_of_rounding_passes(name):
    assert faults(*RIGHT[name]) == []


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_output_fails(name):
    assert faults(*WRONG[name])


def test_the_error_is_the_largest_difference_and_the_flags_set_the_tolerance():
    sides = lambda: (np.random.rand(999) + 1,), np.copy, lambda x: x + np.eye(1, 999, 500)[0] / 8
    (ruling,) = rulings(*sides, draws=DRAWS[:1])
    assert ruling.absolute == pytest.approx(1 / 8) and ruling.fault.startswith("output[500] is")
    assert not faults(*sides, atol=0.13) and faults(*sides, atol=0.12)
    assert not faults(*sides, rtol=0.13, draws=DRAWS[:1]) and faults(*sides, rtol=0.05, draws=DRAWS[:1])


def test_an_rtol_does_not_excuse_a_wrong_index():
    assert faults(normal(9999), np.argmax, lambda x: x.argmax() + 1, rtol=0.5)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_new_pages_do_not_pass_for_zeros_that_were_written():
    length = 9_000_000
    assert faults(normal(9), lambda x: np.zeros(length, "f4"), lambda x: np.empty(length, "f4"), DRAWS[:1])


def test_a_large_output_is_compared_whole_in_little_more_than_its_own_memory():
    def last_is_off(x):
        out = x * np.float32(1 + 2e-7)
        out[-1] += 1
        return out

    size_bytes = 4 * (length := 20_000_000)
    tracemalloc.start()
    try:
        make = lambda: (np.resize(np.random.rand(1000).astype("f4"), length),)  # noqa: E731
        (fault,) = faults(make, np.copy, last_is_off, draws=DRAWS[:1], rtol=1e-5)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert fault.startswith(f"output[{length - 1}] is") and peak_bytes < 4 * size_bytes
