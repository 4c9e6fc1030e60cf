"""The float64 references against other libraries and sums done by hand, and the check that rests on them."""

import math

import numpy as np
import pytest

from benchctl_suites.finance import data, reference
from benchctl_suites.finance.cells import KERNELS
from support import lacking


@pytest.mark.parametrize(("n", "window"), [(390, 22), (22, 22), (21, 22), (50, 1)])
def test_rolling_agrees_with_pandas(n, window):
    try:
        import pandas
    except ImportError:
        lacking("pandas")
    r = data.generate("rolling_sumsq", 3, n).returns
    theirs = pandas.DataFrame(r.T**2).rolling(window).sum().to_numpy().T
    np.testing.assert_allclose(reference.rolling_sumsq(r, window)[0], theirs, rtol=1e-9)


def test_realized_measures_of_three_returns():
    measures, _ = reference.realized_fused(np.array([[1.0, -2.0, 3.0]]))
    assert measures[0] == pytest.approx([14, math.pi / 2 * 8, 98, 10, 4], rel=1e-15)


@pytest.mark.parametrize("k", [1, 4, 7])
def test_regression_solves_as_lstsq_does(k):
    y, x = data.generate("regression_stats", 2, 500, k=k).inputs
    for series, moments in enumerate(reference.regression_stats(y, x)[0]):
        slopes, residual, _, _ = np.linalg.lstsq(x[series], y[series])
        np.testing.assert_allclose(np.linalg.solve(moments[:k, :k], moments[:k, k]), slopes, rtol=1e-9)
        assert moments[k, k] - moments[k, :k] @ slopes == pytest.approx(residual[0], rel=1e-9)


def test_garch_agrees_with_arch():
    try:
        from arch.univariate import GARCH, Normal
    except ImportError:
        lacking("arch")
    r, parameters = data.generate("garch_nll_P64", 2, 390).inputs
    ours, h, unbounded = reference.garch_nll(r, parameters)[0], np.empty(390), np.tile([0, np.inf], (390, 1))
    for series, index in np.ndindex(ours.shape):
        mu, omega, alpha, beta = model = parameters[series, index]
        backcast = (r[series].var() - omega) / (alpha + beta)  # What makes arch's h[0] the variance.
        GARCH().compute_variance(model[1:], r[series] - mu, h, backcast, unbounded)
        assert ours[series, index] == pytest.approx(-Normal().loglikelihood([], r[series] - mu, h), rel=1e-12)


def test_returns_are_seeded_near_one_percent_and_clustered():
    r = data.generate("realized_fused", 300, 3900).returns
    assert np.array_equal(r, data.generate("realized_fused", 300, 3900).returns)
    assert len(np.unique(r[:, 0])) == 300
    assert r.std() == pytest.approx(0.01, rel=0.05)
    assert abs(np.corrcoef(r[:, 1:].ravel(), r[:, :-1].ravel())[0, 1]) < 0.01
    assert np.corrcoef(np.abs(r[:, 10:]).ravel(), np.abs(r[:, :-10]).ravel())[0, 1] > 0.1


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("precision", "tolerance"), [("fp64", 1e-9), ("fp32", 1e-4)])
def test_check_draws_the_line_at_the_tolerance(kernel, precision, tolerance):
    problem = data.generate(kernel, 3, 40)
    right, magnitude = reference.expected(problem)
    reference.check(problem, right + 0.9 * tolerance * magnitude, precision)
    for wrong in (right.flat[-1] - 1.1 * tolerance * magnitude.flat[-1], np.nan, np.inf):
        output = right.copy()
        output.flat[-1] = wrong
        with pytest.raises(AssertionError, match=rf"{kernel} gave .* at \[2, "):
            reference.check(problem, output, precision)


def test_check_reaches_the_last_block_and_wants_nan_before_the_window_is_full():
    problem = data.generate("rolling_sumsq", 100, 3900)
    output = reference.expected(problem)[0]
    output[99, 20] = 0.0
    with pytest.raises(AssertionError, match=r"gave 0 at \[99, 20\], where float64 gives nan"):
        reference.check(problem, output, "fp32")
    with pytest.raises(AssertionError, match="shape"):
        reference.check(problem, output[:99], "fp32")


def test_a_kept_reference_is_not_worked_out_again_and_still_refuses(monkeypatch):
    problem, known = data.generate("realized_fused", 100, 3900), {}
    output = reference.expected(problem)[0]
    reference.check(problem, output, "fp64", known)
    monkeypatch.delattr(reference, "expected")
    output[99, 0] *= 1.001
    with pytest.raises(AssertionError, match=r"at \[99, 0\]"):
        reference.check(problem, output, "fp32", known)
