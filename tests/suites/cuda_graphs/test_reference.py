import math

import numpy as np
import pytest

from benchctl_suites.cuda_graphs import reference

KINDS = ["uniform", *reference.HARD_DATA]


def in_float32(x):
    z = x / np.sqrt(np.mean(x * x, axis=1, keepdims=True) + np.float32(1e-5))
    exponentials = np.exp(z - z.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def test_a_row_worked_out_in_closed_form():
    first = 1 / (1 + math.exp(-7 / math.sqrt(12.5 + 1e-5)))
    assert reference.exact(np.float32([3, -4])) == pytest.approx([first, 1 - first], rel=1e-12)


def test_each_kind_of_data_is_what_its_name_says():
    uniform, constant, zeros, huge, offset = reference.generate(KINDS, 10_000)
    assert (uniform.min(), uniform.max()) == pytest.approx((-8, 8), abs=0.01)
    assert constant.min() == constant.max() != 0
    assert not zeros.any()
    assert huge[abs(huge) > 8] == pytest.approx([1e15])
    assert (offset.min(), offset.max()) == pytest.approx((992, 1008), abs=0.01)


@pytest.mark.parametrize("columns", [1, 1001, 131072])
def test_float32_passes_and_an_unwritten_element_does_not(columns):
    x = reference.generate(KINDS, columns)
    y = in_float32(x)
    reference.check(KINDS, x, y)
    y[-1, -1] = np.nan
    with pytest.raises(ValueError, match=f"row 4 .offset.* has nan in column {columns - 1};"):
        reference.check(KINDS, x, y)


def test_one_element_just_beyond_the_tolerance_fails():
    x = reference.generate(["uniform"], 131072)
    y = in_float32(x)
    y[0, 77] *= 1 + 3e-5
    with pytest.raises(ValueError, match="in column 77;"):
        reference.check(["uniform"], x, y)


def test_small_errors_that_add_up_fail_by_the_sum():
    x = reference.generate(["zeros"], 131072)
    with pytest.raises(ValueError, match=r"sums to 1\.001"):
        reference.check(["zeros"], x, in_float32(x) + np.float32(1e-8))
