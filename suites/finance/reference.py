"""The kernels' definitions in float64, and the check of an output against them.

Each returns its values, and the summed magnitudes of their terms, against which an error is measured.
"""

import numpy as np

from .problem import Array, Problem, blocks, on_all_cores

TOLERANCES = {"fp64": 1e-9, "fp32": 1e-4}

Known = dict[int, tuple[Array, Array]]
"""The values and magnitudes of a problem's blocks of series, by their first."""


def rolling_sumsq(r: Array, window: int) -> tuple[Array, Array]:
    sums, n = np.full(r.shape, np.nan), r.shape[1]
    if n >= window:
        squares, full = r**2, sums[:, window - 1 :]
        full[:] = 0
        for lag in range(window):
            full += squares[:, window - 1 - lag : n - lag]
    return sums, sums


def realized_fused(r: Array) -> tuple[Array, Array]:
    squares = r**2
    variance = squares.sum(axis=1)
    bipower = np.pi / 2 * np.abs(r[:, 1:] * r[:, :-1]).sum(axis=1)
    quarticity = r.shape[1] / 3 * (squares**2).sum(axis=1)
    upside, downside = (squares * (r > 0)).sum(axis=1), (squares * (r < 0)).sum(axis=1)
    measures = np.stack([variance, bipower, quarticity, upside, downside], axis=1)
    return measures, measures


def regression_stats(y: Array, x: Array) -> tuple[Array, Array]:
    """Z'Z for Z = [X y]: X'X, with X'y beside and below it and y'y in the corner."""
    columns = np.stack([*np.moveaxis(x, 2, 0), y], axis=1)
    sizes = np.abs(columns)
    return np.einsum("sit,sjt->sij", columns, columns), np.einsum("sit,sjt->sij", sizes, sizes)


def garch_nll(r: Array, parameters: Array) -> tuple[Array, Array]:
    mu, omega, alpha, beta = np.moveaxis(parameters, 2, 0).copy()
    h = r.var(axis=1, keepdims=True)
    logs, log_sizes, ratios = np.zeros((3, *mu.shape))
    for t in range(r.shape[1]):
        e2, log_h = (r[:, t, None] - mu) ** 2, np.log(h)
        logs += log_h
        log_sizes += np.abs(log_h)
        ratios += e2 / h
        h = omega + alpha * e2 + beta * h
    rest = r.shape[1] * np.log(2 * np.pi) + ratios
    return (rest + logs) / 2, (rest + log_sizes) / 2


def expected(problem: Problem) -> tuple[Array, Array]:
    if problem.kernel == "rolling_sumsq":
        return rolling_sumsq(problem.returns, problem.window)
    if problem.kernel == "realized_fused":
        return realized_fused(problem.returns)
    return (regression_stats if problem.kernel == "regression_stats" else garch_nll)(*problem.inputs)


def check(problem: Problem, output: Array, precision: str, known: Known | None = None) -> None:
    """Raise unless every element is within the precision's tolerance, and NaN exactly where it should be.

    `known` keeps the reference for later checks of the same problem.
    """
    if output.shape != problem.output_shape:
        raise AssertionError(f"{problem.kernel} gave the shape {output.shape}, not {problem.output_shape}")
    tolerance = TOLERANCES[precision]

    def check_rows(rows: slice) -> None:
        kept = {} if known is None else known
        if rows.start not in kept:
            kept[rows.start] = expected(problem.part(rows))
        found, (wanted, magnitude) = output[rows], kept[rows.start]
        right = (np.abs(found - wanted) <= tolerance * magnitude) | (np.isnan(found) & np.isnan(wanted))
        if not right.all():
            at = tuple(map(int, np.argwhere(~right)[0]))
            raise AssertionError(
                f"{problem.kernel} gave {found[at]:.12g} at {[rows.start + at[0], *at[1:]]}, where float64 "
                f"gives {wanted[at]:.12g}; {precision} may be off by {tolerance * magnitude[at]:.2g}"
            )

    # Blocks of series keep the temporaries small. GARCH steps through time, so its blocks count jobs.
    series, n = problem.returns.shape
    is_garch = problem.kernel.startswith("garch")
    on_all_cores(check_rows, blocks(series, 16384 // output.shape[1] if is_garch else (1 << 17) // n))
