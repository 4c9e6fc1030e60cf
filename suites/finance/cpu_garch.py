"""The GARCH(1,1) likelihood on one CPU thread, which does number `part` of `parts` equal shares."""

import math
from typing import Any

import numpy as np

from . import lanes as v
from .lanes import compiled, helper
from .problem import Array

# A product of this many variances between 1e-18 and 1e18 stays within float64's range.
_PRODUCT_STEPS = 16
_SMALLEST_PRODUCT = 1e-290


@helper(fastmath={"reassoc", "contract"})
def _variance(r: Array, s: int) -> float:
    n = r.shape[1]
    mean = spread = 0.0
    for t in range(n):
        mean += r[s, t]
    mean /= n
    for t in range(n):
        spread += (r[s, t] - mean) * (r[s, t] - mean)
    return float(spread / n)


@helper()
def _garch_plainly(r: Array, parameters: Array, s: int, p: int) -> float:
    """The sum of ln h + e^2 / h."""
    h, total = _variance(r, s), 0.0
    for t in range(r.shape[1]):
        e = r[s, t] - parameters[s, p, 0]
        total += math.log(h) + e * e / h
        h = parameters[s, p, 1] + parameters[s, p, 2] * e * e + parameters[s, p, 3] * h
    return total


@helper(forceinline=True)
def _garch_lanes(r: Array, rows: Any, parameters: Array, models: Any, h: Any) -> tuple[Any, Any]:
    """For 8 jobs, the sum of ln h + e^2 / h as ln(first result) + second result."""
    mu, omega = v.gather(parameters, 0, models), v.gather(parameters, 1, models)
    alpha, beta = v.gather(parameters, 2, models), v.gather(parameters, 3, models)
    n, zero = r.shape[1], v.splat(0.0, 8)
    product, exponents, ratios = zero + 1.0, zero, zero
    for start in range(0, n, _PRODUCT_STEPS):
        numerator = zero
        for t in range(start, min(start + _PRODUCT_STEPS, n)):
            e = v.gather(r, t, rows) - mu
            e2 = e * e
            numerator = numerator * h + e2 * product
            product *= h
            h = beta * h + (alpha * e2 + omega)
        product = v.where_less(product, zero + _SMALLEST_PRODUCT, zero + np.nan, product)
        ratios += numerator / product + (product - product)  # NaN if the product has left the range.
        exponents += v.shifted_exponent(product) - v.EXPONENT_SHIFT
        product = v.mantissa(product)
    return product, ratios + exponents * math.log(2)


@compiled()
def garch_nll(r: Array, parameters: Array, out: Array, part: int, parts: int) -> None:
    """1/2 sum (ln 2pi + ln h + e^2 / h) for each job, which is a series and one of its parameter sets.

    Steps depend on each other, so 8 jobs run side by side. The sum of ln h is the logarithm of a product,
    and that product is also the common denominator of the e^2 / h. So 16 steps need one division, and
    a job needs one logarithm. A job whose product leaves float64's range is done again, plainly.
    """
    n, sets, last = r.shape[1], parameters.shape[1], out.size - 1
    groups, variances = (out.size + 7) // 8, np.empty(8)
    known_series, variance = -1, 0.0
    for first in range(8 * (groups * part // parts), 8 * (groups * (part + 1) // parts), 8):
        jobs = _eight(first, last)
        for i in range(8):
            if jobs[i] // sets != known_series:
                known_series = jobs[i] // sets
                variance = _variance(r, known_series)
            variances[i] = variance
        h, models, rows = v.load(variances, 0, 8), _starts(jobs, 1, 4), _starts(jobs, sets, n)
        if rows[0] == rows[7]:  # One load serves all lanes.
            row = rows[0]
            products, rests = _garch_lanes(r, (row, row, row, row, row, row, row, row), parameters, models, h)
        else:
            products, rests = _garch_lanes(r, rows, parameters, models, h)
        for i in range(min(8, out.size - first)):
            s, p = divmod(first + i, sets)
            total = math.log(v.lane(products, i)) + v.lane(rests, i)
            if not math.isfinite(total):
                total = _garch_plainly(r, parameters, s, p)
            out[s, p] = (n * math.log(2 * math.pi) + total) / 2


@helper()
def _eight(first: int, last: int) -> tuple[int, ...]:
    """Spare lanes repeat the last job."""
    return (
        *(first, min(first + 1, last), min(first + 2, last), min(first + 3, last)),
        *(min(first + 4, last), min(first + 5, last), min(first + 6, last), min(first + 7, last)),
    )


@helper()
def _starts(jobs: tuple[int, ...], sharing: int, length: int) -> tuple[int, ...]:
    """Where each job's record begins, if `sharing` jobs share one of this length."""
    a, b, c, d, e, f, g, h = jobs
    return (
        *(a // sharing * length, b // sharing * length, c // sharing * length, d // sharing * length),
        *(e // sharing * length, f // sharing * length, g // sharing * length, h // sharing * length),
    )
