"""On a CPU: the Numba kernels, and scikit-learn beside them."""

import json
import sys
from dataclasses import replace
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest

from benchctl import Skip
from benchctl.backends.cpu import CpuBackend
from benchctl_suites.kmeans import reference, scikit_learn
from benchctl_suites.kmeans.data import generate, initial_centres
from benchctl_suites.kmeans.tasks import SCIKIT_LEARN_INERTIAS, TASKS
from benchctl_suites.kmeans.workload import KMeans
from support import QUICK, lacking


@pytest.fixture(scope="module", autouse=True)
def cpu():
    if not (find_spec("numba") and find_spec("sklearn")):
        lacking("numba and scikit-learn")
    from benchctl_suites.kmeans import cpu

    return cpu


def set_up(variant, **point):
    workload = KMeans(variant, **point)
    workload.setup(CpuBackend("cpu"))
    return workload


@pytest.mark.parametrize("variant", ["fused", "scikit-learn"])
@pytest.mark.parametrize("name", TASKS)
def test_the_small_tasks_reach_their_known_inertias_and_leave_the_input_alone(name, variant):
    n = min(TASKS[name].known_inertias)
    workload = set_up(variant, task=name, n=n)
    workload.check(workload.run())
    assert np.array_equal(workload._points, generate(name, n))
    assert np.array_equal(workload._initial, initial_centres(generate(name, n), TASKS[name].k))


@pytest.mark.parametrize(
    ("n", "d", "k", "threads"),
    [
        *np.random.default_rng(0).integers(1, [1200, 14, 700, 6], (30, 4)).tolist(),
        *np.random.default_rng(0).integers([1, 48, 48, 1], [1200, 400, 200, 6], (10, 4)).tolist(),
    ],
)
def test_any_shape_on_any_threads_takes_the_step_that_float64_takes(cpu, monkeypatch, n, d, k, threads):
    """Whole numbers make every score exact, and many of them ties."""
    rng = np.random.default_rng([n, d, k])
    points, initial = (rng.integers(-5, 6, (rows, d)).astype(np.float32) for rows in (n, k))
    monkeypatch.setattr(cpu, "MOST_ITERATIONS", 1)
    fit = cpu.CpuFit(threads)(points, initial)
    labels = reference.scores(points, initial).argmin(axis=1)
    assert fit.labels.tolist() == labels.tolist()
    assert fit.centres.tolist() == reference.moved(points, labels, initial).astype(np.float32).tolist()
    assert fit.inertia == pytest.approx(reference.inertia(points, labels, fit.centres), rel=1e-12)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_the_kernel_reads_a_librarys_array_where_it_lies(cpu, monkeypatch, library):
    xp = pytest.importorskip(library)
    workload = KMeans("fused", task="k550-d6", n=2000, k=20)
    workload.setup(SimpleNamespace(name=library, device="cpu", xp=xp))
    assert type(workload._points).__module__ == library
    read, assign = [], cpu.cpu_kernels.assign
    monkeypatch.setattr(cpu.cpu_kernels, "assign", lambda x, *rest: (read.append(x), assign(x, *rest)))
    workload.check(workload.run())
    assert {x.ctypes.data for x in read} == {np.asarray(workload._points).ctypes.data}


def test_it_skips_on_a_gpu_without_cuda():
    with pytest.raises(Skip, match="a CPU or a CUDA GPU, not on mps"):
        KMeans("fused", task="k550-d6", n=2000).setup(SimpleNamespace(name="torch", device="mps"))


def test_a_point_wider_than_a_block_works(cpu):
    points = np.random.default_rng(0).standard_normal((40, 20_001)).astype(np.float32)
    assert (
        cpu.CpuFit()(points, points[:5]).labels.tolist()
        == reference.lloyd(points, points[:5]).labels.tolist()
    )


def test_scikit_learn_reaches_the_centres_of_fused_and_of_float64():
    theirs, ours = (set_up(name, task="k550-d6", n=2000, k=20).run() for name in ("scikit-learn", "fused"))
    points = generate("k550-d6", 2000)
    exact = reference.lloyd(points, initial_centres(points, 20))
    assert theirs.n_iter == ours.n_iter == exact.n_iter == 12
    np.testing.assert_allclose([theirs.centres, ours.centres], [exact.centres] * 2, atol=1e-5)


def test_scikit_learns_metrics_have_its_threads_and_a_float64_inertia():
    workload = set_up("scikit-learn", task="k550-d6", n=2000, k=20)
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        fit = workload.run()
    metrics = workload.metrics(replace(fit, inertia=0))
    assert metrics["threads"] == 1
    assert metrics["inertia"] == pytest.approx(fit.inertia, rel=1e-5)


def test_every_known_size_has_an_inertia_for_scikit_learn():
    sizes = {name: task.known_inertias.keys() for name, task in TASKS.items()}
    assert {name: inertias.keys() for name, inertias in SCIKIT_LEARN_INERTIAS.items()} == sizes


def test_scikit_learn_with_too_few_iterations_or_wrong_labels_fails_the_check(monkeypatch):
    monkeypatch.setattr(scikit_learn, "MOST_ITERATIONS", 4)
    workload = set_up("scikit-learn", task="k100-d32", n=20_000)
    fit = workload.run()
    with pytest.raises(AssertionError, match="should be 504436"):
        workload.check(fit)
    with pytest.raises(AssertionError, match="nearest centre"):
        workload.check(replace(fit, labels=np.roll(fit.labels, 1)))


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
@pytest.mark.parametrize("variant", ["fused", "scikit-learn"])
@pytest.mark.parametrize(
    "points",
    [np.ones(50), np.arange(300) % 7, np.arange(20), np.r_[np.linspace(0, 1, 500), 1e5]],
    ids=["all alike", "fewer places than centres", "k = n", "an outlier"],
)
def test_awkward_data_of_ones_own_passes_the_check(variant, points, tmp_path):
    np.save(tmp_path / "x.npy", points)
    workload = set_up(variant, data=tmp_path / "x.npy", k=20)
    workload.check(workload.run())


@pytest.mark.parametrize(
    ("variant", "modules", "advice"),
    [
        ("fused", ["numba"], "extra 'cpu'"),
        ("scikit-learn", ["sklearn", "sklearn.cluster"], "pip install scikit-learn"),
    ],
)
def test_a_missing_library_skips_with_the_remedy(monkeypatch, variant, modules, advice):
    for module in modules:
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(Skip, match=advice):
        set_up(variant, task="k550-d6", n=1000)


def test_a_run_has_fused_alone_by_default_and_its_worker_compiles_nothing(cpu, inline):
    cpu.CpuFit()(*[np.ones((1, 1), np.float32)] * 2)  # Fills the cache, with another shape.
    typed = ["suite=kmeans", "backend=cpu", "suite.grid.task=k550-d6", "suite.grid.n=2000", "suite.grid.k=20"]
    env = {"NUMBA_NUM_THREADS": "1", "NUMBA_DEBUG_CACHE": "1"}
    said = inline.benchctl("run", *typed, "repeats=1", *QUICK, env=env).stderr
    assert (said.count("data loaded"), said.count("data saved")) == (2, 0)
    [trial] = inline.journal()
    assert (trial["metrics"]["threads"], trial["metrics"]["flops"]) == (1, 2 * 2000 * 6 * 20 * 12)
    rows = json.loads((inline.path / "results/a/kmeans.json").read_text())
    assert [(row["backend"], row["variant"]) for row in rows] == [("cpu", "fused")]
