"""The CUDA kernel. Compiling needs nvcc, and running needs a GPU with CuPy."""

import shutil
import subprocess

import numpy as np
import pytest

from benchctl_suites.kmeans import fused, reference
from benchctl_suites.kmeans.data import initial_centres
from benchctl_suites.kmeans.fit import Fit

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
]


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize(("d", "k"), [(32, 100), (2, 3000), (300, 13)])
def test_it_compiles_without_spills(d, k, tmp_path):
    (tmp_path / "fused.cu").write_text(fused.source())
    command = ["nvcc", "-arch=sm_90", "-cubin", "-Xptxas=-v,-warn-spills,-Werror", "fused.cu"]
    options = fused.layout_for(d, k).compiler_options()
    compiled = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stderr


def test_every_layout_fits_in_shared_memory():
    for d in (1, 2, 3, 7, 23, 32, 33, 64, 65, 300, 5000):
        for k in (1, 2, 20, 64, 186, 256, 3000, 100_000):
            layout = fused.layout_for(d, k)
            words = (
                layout.staged * layout.row + layout.threads * layout.points + layout.shared_sums * k * (d + 1)
            )
            assert 4 * words <= 48 * 1024
            assert layout.row > d


def fit_on_gpu(points, initial):
    cupy = pytest.importorskip("cupy")
    fit = fused.FusedFit(points.shape[1], len(initial), "cuda:0")(cupy.asarray(points), cupy.asarray(initial))
    return Fit(fit.labels.get(), fit.centres_before.get(), fit.centres.get(), fit.inertia, fit.n_iter)


@pytest.mark.gpu
@pytest.mark.parametrize(("n", "d", "k"), SHAPES)
def test_it_agrees_with_float64(n, d, k):
    points = np.random.default_rng(n).standard_normal((n, d)).astype(np.float32)
    initial = initial_centres(points, k)
    fit, exact = fit_on_gpu(points, initial), reference.lloyd(points, initial)
    reference.check(points, fit, (exact.inertia, 5e-3))
    assert fit.n_iter == exact.n_iter


@pytest.mark.gpu
@pytest.mark.parametrize("d", [2, 70])
def test_a_tie_goes_to_the_lowest_index_and_an_empty_cluster_stays(d):
    points = np.repeat(np.float32([[0], [0], [4], [6]]), d, axis=1)
    initial = np.repeat(np.float32([[0], [0], [5], [100]]), d, axis=1)
    fit = fit_on_gpu(points, initial)
    assert fit.labels.tolist() == [0, 0, 2, 2]
    assert fit.centres.tolist() == initial.tolist()
    assert (fit.inertia, fit.n_iter) == (2 * d, 1)
