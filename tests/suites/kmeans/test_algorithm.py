"""The portable variants give the right answer, and a wrong one is caught."""

from dataclasses import replace

import numpy as np
import pytest
from array_api_compat import array_namespace

from benchctl.backends.numpy import NumpyBackend
from benchctl.backends.torch import TorchBackend
from benchctl_suites.kmeans import portable, reference
from benchctl_suites.kmeans.data import generate, initial_centres
from benchctl_suites.kmeans.tasks import TASKS
from benchctl_suites.kmeans.workload import KMeans

RAGGED = portable.Schedule((300, 7), (170, 6), gathers_winner=True)


def set_up(backend="numpy", variant="current", **point):
    if backend == "torch":
        pytest.importorskip("torch")
    workload = KMeans(variant, **point)
    workload.setup({"numpy": NumpyBackend, "torch": TorchBackend}[backend]("cpu"))
    return workload


@pytest.mark.parametrize("name", TASKS)
def test_the_known_inertias_of_the_small_size_are_those_of_float64(name):
    task = TASKS[name]
    n = min(task.known_inertias)
    points = generate(name, n)
    exact = reference.lloyd(points, initial_centres(points, task.k))
    assert exact.inertia == pytest.approx(task.known_inertias[n][0], rel=1e-5)
    workload = set_up(variant="portable-tuned", task=name, n=n)
    workload.check(workload.run())


@pytest.mark.parametrize("backend", ["numpy", "torch"])
@pytest.mark.parametrize("variant", portable.SCHEDULES)
def test_the_digits_get_scikit_learns_centres(backend, variant, tmp_path):
    from sklearn import cluster, datasets

    digits = datasets.load_digits().data
    np.save(tmp_path / "digits.npy", digits)
    workload = set_up(backend, variant, data=tmp_path / "digits.npy", k=10)
    start = initial_centres(digits, 10)
    np.testing.assert_allclose(
        np.asarray(workload.run().centres), reference.lloyd(digits, start).centres, atol=1e-5
    )
    # Pixels are whole numbers, so rows as centres make exact ties, which scikit-learn breaks by rounding.
    start = (start + np.random.default_rng(0).uniform(-0.5, 0.5, start.shape)).astype(np.float32)
    workload._initial[...] = array_namespace(workload._initial).asarray(start)
    theirs = cluster.KMeans(10, init=start, n_init=1, max_iter=12, tol=1e-8).fit(digits)
    np.testing.assert_allclose(np.asarray(workload.run().centres), theirs.cluster_centers_, atol=1e-5)


@pytest.mark.parametrize("gathers_winner", [True, False])
def test_ragged_tiles_change_nothing(gathers_winner):
    points = generate("k550-d6", 1000)
    start = initial_centres(points, 20)
    fit = portable.fit(points, start, replace(RAGGED, gathers_winner=gathers_winner))
    exact = reference.lloyd(points, start)
    assert (fit.labels.tolist(), fit.n_iter) == (exact.labels.tolist(), exact.n_iter)
    np.testing.assert_allclose(fit.centres, exact.centres, atol=1e-5)


@pytest.mark.parametrize("centres_per_tile", [1, 4])
def test_a_tie_goes_to_the_lowest_index_and_an_empty_cluster_stays(centres_per_tile):
    points, start = np.float32([[0], [0], [4], [6]]), np.float32([[0], [0], [5], [100]])
    fit = portable.fit(points, start, replace(RAGGED, assign_tile=(3, centres_per_tile)))
    assert (fit.labels.tolist(), fit.centres.tolist()) == ([0, 0, 2, 2], start.tolist())
    assert (fit.inertia, fit.n_iter) == (2, 1)


def rounded_to_tf32(array):
    return (array.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)


ASSIGN, MOVE = portable._assign, portable._move
WRONG_STEPS = {
    "scores in TF32": (
        "_assign",
        lambda xp, x, c, s: ASSIGN(xp, rounded_to_tf32(x), rounded_to_tf32(c), s),
        "nearest centre",
    ),
    "the last centre is never tried": (
        "_assign",
        lambda xp, x, c, s: ASSIGN(xp, x, c[:-1], s),
        "nearest centre",
    ),
    "the last point is left out": (
        "_move",
        lambda xp, x, to, c, s: MOVE(xp, x[:-1], to[:-1], c, s),
        "not the mean",
    ),
    "centres never move": ("_move", lambda xp, x, to, c, s: c, "not the mean"),
    "centres are NaN": ("_move", lambda xp, x, to, c, s: c * np.nan, "nearest centre"),
    "it stops early": ("MOST_ITERATIONS", 2, "still moving"),
    "it settles too easily": ("SHIFT_TOLERANCE", 1.0, "still moving"),
}


@pytest.mark.parametrize(("part", "wrong", "caught_by"), WRONG_STEPS.values(), ids=WRONG_STEPS)
def test_a_wrong_step_fails_the_check_even_without_a_known_inertia(monkeypatch, part, wrong, caught_by):
    workload = set_up(task="k3000-d2", n=3000, k=200)
    workload.check(workload.run())
    monkeypatch.setattr(portable, part, wrong)
    with pytest.raises(AssertionError, match=caught_by):
        workload.check(workload.run())


WRONG_FITS = {
    "inertia a little off": (lambda fit, x, c: replace(fit, inertia=fit.inertia * 1.0001), "in float64"),
    "labels cut short": (lambda fit, x, c: replace(fit, labels=fit.labels[:-1]), "labels for"),
    "fewer centres": (lambda fit, x, c: reference.lloyd(x, c[:-1]), "the centres are"),
    "other data": (lambda fit, x, c: reference.lloyd(np.multiply(x, 2, out=x), 2 * c), "nearest centre"),
}


@pytest.mark.parametrize(("spoil", "caught_by"), WRONG_FITS.values(), ids=WRONG_FITS)
def test_a_wrong_result_fails_the_check(spoil, caught_by):
    workload = set_up(task="k550-d6", n=1000, k=20)
    with pytest.raises(AssertionError, match=caught_by):
        workload.check(spoil(workload.run(), workload._points, workload._initial))


def test_skipped_iterations_that_claim_to_be_twelve_miss_the_known_inertia(monkeypatch):
    workload = set_up(task="k100-d32", n=20_000)
    monkeypatch.setattr(portable, "MOST_ITERATIONS", 6)
    with pytest.raises(AssertionError, match="should be 504515"):
        workload.check(replace(workload.run(), n_iter=12))
