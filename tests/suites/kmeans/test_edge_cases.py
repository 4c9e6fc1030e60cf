"""`fused` against float64, with the same cases on the CPU and on a GPU."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from benchctl_suites.kmeans import fused, reference
from benchctl_suites.kmeans.data import initial_centres
from benchctl_suites.kmeans.layout import Card
from support import lacking

SHAPES = [
    (5000, 32, 100),
    (3001, 6, 550),
    (4000, 2, 3000),
    (777, 1, 5),
    (1000, 3, 1),
    (130, 5, 130),
    (1, 1, 1),
    (2000, 64, 10),
    (1500, 65, 70),
    (900, 300, 13),
    (3000, 33, 700),
    (500, 300, 1),
    (70, 300, 70),
    (600, 3, 600),
    (3000, 16, 9),
    (3000, 18, 41),
    (2500, 20, 1),
    (2100, 47, 20),
    (9000, 12, 30),
    (20_000, 4, 3),
    (9000, 2, 7000),
    (300, 1028, 3),
    (1300, 128, 300),
    (700, 131, 257),
    (1100, 384, 520),
    (900, 770, 130),
]


def fit_on_cpu(points, initial):
    if not find_spec("numba"):
        lacking("numba")
    from benchctl_suites.kmeans.cpu import CpuFit

    return CpuFit()(points, initial)


def fit_on_gpu(points, initial):
    cupy = pytest.importorskip("cupy")
    fit = fused.FusedFit("cuda:0")(cupy.asarray(points), cupy.asarray(initial))
    on_host = {name: getattr(fit, name).get() for name in ("labels", "centres_before", "centres")}
    return replace(fit, **on_host)


# Told that a card is small, the fit takes the large tiles, and several a block, that big data would get.
LESSER_CARDS = {
    "small gpu": {"multiprocessors": 1, "shared_bytes": 99 * 1024},
    "old gpu": vars(Card(60, 2, 48 * 1024)),
}


@pytest.fixture(
    params=["cpu", *(pytest.param(name, marks=pytest.mark.gpu) for name in ("gpu", *LESSER_CARDS))]
)
def fit(request, monkeypatch):
    card_of, changes = fused._card_of, LESSER_CARDS.get(request.param, {})
    monkeypatch.setattr(fused, "_card_of", lambda device: replace(card_of(device), **changes))
    return fit_on_cpu if request.param == "cpu" else fit_on_gpu


def assert_same_fit(found, exact):
    assert (found.labels.tolist(), found.n_iter) == (exact.labels.tolist(), exact.n_iter)
    np.testing.assert_allclose(found.centres, exact.centres, rtol=1e-6, atol=1e-6)
    assert found.inertia == pytest.approx(exact.inertia, rel=1e-5)


@pytest.mark.parametrize(("n", "d", "k"), SHAPES)
def test_it_agrees_with_float64(fit, n, d, k):
    points = np.random.default_rng(n).standard_normal((n, d)).astype(np.float32)
    initial = initial_centres(points, k)
    found, exact = fit(points, initial), reference.lloyd(points, initial)
    reference.check(points, found, (exact.inertia, 5e-3))
    assert found.n_iter == exact.n_iter


@pytest.mark.parametrize("d", [6, 16, 32, 64, 200])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_points_far_from_the_origin_keep_float32_accuracy(fit, d, scale):
    """The scores then differ only in their last bits, which TF32 alone would lose."""
    points = (scale * np.random.default_rng(d).normal(30, 1, (3000, d))).astype(np.float32)
    reference.check(points, fit(points, initial_centres(points, 50)), None)


def twins(rng, d):
    """Each centre has another a thousandth away."""
    centres = rng.standard_normal((300, d))
    centres[150:] = centres[:150] + 1e-3 * rng.standard_normal((150, d))
    return centres[rng.integers(150, size=2000)] + rng.standard_normal((2000, d)), centres


def all_rounding_one_way(rng, d):
    """Every value lies just short of the midpoint of two float16 values, and the points' mean is zero."""
    signs = rng.choice([-1, 1], (4, d))[rng.integers(4, size=1300)]
    values = signs * (1 + rng.choice([0.49, 0.51], (1300, 1), p=[0.9, 0.1]) * 2.0**-10)
    values += signs * (rng.random((1300, d)) < 0.05) * 2.0**-10 * rng.integers(50, size=(1300, d))
    return np.concatenate([values[300:], -values[300:]]), values[:300]


def of_all_sizes(rng, d):
    """The small ones underflow in float16."""
    values = rng.standard_normal((1300, d)) * 10 ** rng.uniform(-6, 6, (1300, 1))
    return np.concatenate([values[300:], -values[300:]]), values[:300]


def two_groups_far_apart(rng, d):
    values = rng.standard_normal((2300, d)) + rng.choice([-30, 30], (2300, 1))
    return values[300:], values[:300]


@pytest.mark.parametrize("d", [64, 384])
@pytest.mark.parametrize("make", [twins, all_rounding_one_way, of_all_sizes, two_groups_far_apart])
def test_wide_points_get_the_centre_that_float16_cannot_tell(fit, monkeypatch, make, d):
    """The suite's check allows for the worst that float32 can do. This allows for what it does."""
    monkeypatch.setattr(fused, "MOST_ITERATIONS", 1)
    if find_spec("numba"):
        monkeypatch.setattr("benchctl_suites.kmeans.cpu.MOST_ITERATIONS", 1)
    points, initial = (values.astype(np.float32) for values in make(np.random.default_rng(d), d))
    exact, labels = reference.scores(points, initial), fit(points, initial).labels
    lengths = np.linalg.norm(initial.astype(np.float64), axis=1)
    longer = np.maximum(lengths[labels], lengths[exact.argmin(axis=1)])
    terms = longer * (longer + 2 * np.linalg.norm(points.astype(np.float64), axis=1))
    excess = exact[np.arange(len(points)), labels] - exact.min(axis=1)
    assert (excess / terms).max() <= np.sqrt(d) * 2.0**-23


@pytest.mark.gpu
def test_the_most_centres_on_the_widest_points():
    points = np.random.default_rng(0).standard_normal((20_000, 1024), np.float32)
    reference.check(points, fit_on_gpu(points, initial_centres(points, 16_384)), None)


def test_many_equal_points_in_one_cluster_do_not_pile_up_rounding(fit):
    points = np.full((20_000, 2), 0.1, np.float32)
    points[:600] = -np.arange(1, 601)[:, None]
    found = fit(points, points[:601])
    assert found.centres.tolist() == points[:601].tolist()


@pytest.mark.parametrize("d", [2, 32, 70])
def test_a_tie_goes_to_the_lowest_index_and_an_empty_cluster_stays(fit, d):
    points = np.repeat(np.float32([[0], [0], [4], [6]]), d, axis=1)
    initial = np.repeat(np.float32([[0], [0], [5], [100]]), d, axis=1)
    found = fit(points, initial)
    assert found.labels.tolist() == [0, 0, 2, 2]
    assert found.centres.tolist() == initial.tolist()
    assert (found.inertia, found.n_iter) == (2 * d, 1)


@pytest.mark.parametrize(("d", "k"), [(1, 2500), (2, 3000), (3, 1500), (6, 700), (32, 300), (300, 50)])
def test_duplicate_centres_far_apart_in_the_table_leave_all_but_the_first_empty(fit, d, k):
    """Small whole numbers make every score exact, so float32 has no excuse."""
    rng = np.random.default_rng(k)
    places = rng.integers(-40, 40, (k // 3, d)).astype(np.float32)
    initial = places[rng.integers(len(places), size=k)]
    points = initial[rng.integers(k, size=1001)]
    found = fit(points, initial)
    assert_same_fit(found, reference.lloyd(points, initial))
    assert (found.centres.tolist(), found.inertia) == (initial.tolist(), 0)


@pytest.mark.parametrize("d", [1, 32, 300])
@pytest.mark.parametrize("k", [2, 301])
def test_a_point_midway_between_two_centres_goes_to_the_first(fit, d, k):
    initial = np.full((k, d), 50, np.float32)
    initial[0], initial[-1] = 4, 0
    points = np.repeat(np.float32([[2], [6], [0]]), d, axis=1)
    found = fit(points, initial)
    assert (found.labels.tolist(), found.n_iter) == ([0, 0, k - 1], 1)
    assert_same_fit(found, reference.lloyd(points, initial))


@pytest.mark.parametrize("d", [1, 300])
def test_one_centre_ends_at_the_mean(fit, d):
    points = np.random.default_rng(d).standard_normal((1001, d)).astype(np.float32)
    assert_same_fit(fit(points, points[:1]), reference.lloyd(points, points[:1]))


@pytest.mark.parametrize(("n", "d"), [(333, 1), (37, 300)])
def test_as_many_centres_as_points_keep_one_each(fit, n, d):
    points = np.random.default_rng(n).permuted(np.tile(np.arange(n, dtype=np.float32), (d, 1)).T, axis=0)
    points = np.ascontiguousarray(points)
    found = fit(points, points[::-1].copy())
    assert (found.labels.tolist(), found.inertia, found.n_iter) == (list(range(n))[::-1], 0, 1)


def test_identical_points_have_no_variance_and_settle_at_once(fit):
    points = np.full((100, 3), 7, np.float32)
    found = fit(points, points[:5])
    assert (found.labels.tolist(), found.inertia, found.n_iter) == ([0] * 100, 0, 1)


@pytest.mark.parametrize(("shift", "n_iter"), [(0.9e-4, 1), (1.1e-4, 2)])
def test_it_stops_at_a_shift_of_1e_8_of_the_mean_variance(fit, shift, n_iter):
    points = np.float32([[-1, 9], [1, 11]] * 50)  # Both variances are 1.
    initial = np.float32([[shift, 10]])
    assert fit(points, initial).n_iter == reference.lloyd(points, initial).n_iter == n_iter
