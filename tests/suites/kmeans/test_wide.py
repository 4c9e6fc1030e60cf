"""The wide tasks and their peers. test_edge_cases.py holds the kernels against float64."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from benchctl import Skip
from benchctl_suites.kmeans import faiss_cpu, flash, reference
from benchctl_suites.kmeans.data import generate
from benchctl_suites.kmeans.tasks import TASKS, WIDE_TASKS
from benchctl_suites.kmeans.workload import KMeans
from support import QUICK

ONCE = ("suite=kmeans", "backend=numpy", "suite.grid.variant=current", "suite.grid.k=2", "repeats=1", *QUICK)


def set_up(variant, library, device="cpu", **point):
    workload = KMeans(variant, **point)
    workload.setup(SimpleNamespace(name=library, device=device, xp=pytest.importorskip(library)))
    return workload


@pytest.mark.parametrize("size", ["small", "full"])
def test_they_stay_out_unless_named(inline, size):
    inline.benchctl("run", *ONCE, f"size={size}", "suite.grid.n=100")
    assert {trial["params"]["task"] for trial in inline.journal()} == set(TASKS)


def test_a_named_one_runs_at_its_own_size_and_pairs_with_its_document(inline):
    inline.benchctl("run", *ONCE, "suite.grid.task=k1024-d64")
    assert [(t["params"]["task"], t["params"]["n"]) for t in inline.journal()] == [("k1024-d64", 20_000)]
    assert inline.json("compare", "results/a", "results/a/kmeans.json")["geomean"] == 1


@pytest.mark.parametrize("name", WIDE_TASKS)
def test_the_points_are_one_stream_of_normals(name):
    task, n = WIDE_TASKS[name], 8200
    drawn = np.random.default_rng(task.seed).standard_normal((n, task.d))
    assert np.array_equal(generate(name, n), drawn.astype(np.float32))


def test_the_reference_moves_wide_points_as_it_moves_narrow_ones():
    rng = np.random.default_rng(0)
    points, centres, labels = rng.normal(size=(300, 80)), rng.normal(size=(9, 80)), rng.choice([1, 2, 5], 300)
    halves = [reference.moved(points[:, part], labels, centres[:, part]) for part in np.s_[:40, 40:]]
    np.testing.assert_allclose(reference.moved(points, labels, centres), np.hstack(halves), atol=1e-14)


def test_plain_torch_reaches_the_known_inertia_and_is_checked():
    workload = set_up("plain-torch", "torch", task="k550-d6", n=8000)
    workload.check(fit := workload.run())
    with pytest.raises(AssertionError, match="not the mean"):
        workload.check(replace(fit, centres=fit.centres_before))


def test_faiss_reaches_the_centres_of_float64_on_all_the_points():
    pytest.importorskip("faiss")
    workload = set_up("faiss", "numpy", task="k550-d6", n=3000, k=5)
    workload.check(fit := workload.run())
    np.testing.assert_allclose(
        fit.centres, reference.lloyd(workload._points, workload._initial).centres, atol=1e-5
    )


def test_faiss_on_a_sample_of_the_points_fails_the_check(monkeypatch):
    faiss = pytest.importorskip("faiss")
    whole = faiss.Kmeans
    monkeypatch.setattr(faiss, "Kmeans", lambda d, k, niter, **_: whole(d, k, niter=niter))
    workload = set_up("faiss", "numpy", task="k550-d6", n=3000, k=5)
    with pytest.raises(AssertionError, match="not the mean"):
        workload.check(workload.run())


@pytest.mark.parametrize(
    ("module", "build", "advice"),
    [
        ("faiss", faiss_cpu.FaissFit, "pip install faiss-cpu"),
        ("flashlib.primitives.kmeans", lambda: flash.FlashLibFit("cuda:0", "tf32"), "pip install flashlib"),
    ],
)
def test_a_missing_peer_skips_with_the_remedy(monkeypatch, module, build, advice):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(Skip, match=advice):
        build()


@pytest.mark.gpu
def test_flashlib_keeps_each_precision_apart_in_one_process():
    """On this task, TF32 fails the check of float32."""
    pytest.importorskip("flashlib")
    for variant in ("flashlib", "flashlib-tf32x3", "flashlib"):
        workload = set_up(variant, "torch", "cuda:0", task="k3000-d2", n=20_000)
        initial = workload._initial.clone()
        workload.check(fit := workload.run())
        assert workload._initial.equal(initial)
        if variant == "flashlib":
            workload._fit.rounding = 0
            with pytest.raises(AssertionError, match="nearest centre"):
                workload.check(fit)
