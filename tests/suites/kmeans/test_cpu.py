"""Backend cpu: the Numba kernels, and scikit-learn beside them."""

import json
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchctl import Skip
from benchctl.backends.cpu import CpuBackend
from benchctl_suites.kmeans import reference, scikit_learn
from benchctl_suites.kmeans.data import generate, initial_centres
from benchctl_suites.kmeans.tasks import SCIKIT_LEARN_INERTIAS, TASKS
from benchctl_suites.kmeans.workload import KMeans
from support import QUICK, lacking, schema_check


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


@given(n=st.integers(1, 1200), d=st.integers(1, 13), k=st.integers(1, 700), threads=st.integers(1, 5))
def test_any_shape_on_any_threads_takes_the_step_that_float64_takes(cpu, n, d, k, threads):
    """Whole numbers make every score exact, and many of them ties."""
    rng = np.random.default_rng([n, d, k])
    points, initial = (rng.integers(-5, 6, (rows, d)).astype(np.float32) for rows in (n, k))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu, "MOST_ITERATIONS", 1)
        fit = cpu.CpuFit(threads)(points, initial)
    labels = reference.scores(points, initial).argmin(axis=1)
    assert fit.labels.tolist() == labels.tolist()
    assert fit.centres.tolist() == reference.moved(points, labels, initial).astype(np.float32).tolist()
    assert fit.inertia == pytest.approx(reference.inertia(points, labels, fit.centres), rel=1e-12)


def test_a_point_wider_than_a_block_works(cpu):
    points = np.random.default_rng(0).standard_normal((40, 20_001)).astype(np.float32)
    assert (
        cpu.CpuFit()(points, points[:5]).labels.tolist()
        == reference.lloyd(points, points[:5]).labels.tolist()
    )


def test_a_new_process_compiles_nothing(cpu):
    cpu.CpuFit()(*[np.ones((1, 1), np.float32)] * 2)
    script = """if True:
        import numpy as np
        from benchctl_suites.kmeans import cpu, cpu_kernels as kernels
        cpu.CpuFit()(np.ones((900, 2), np.float32), np.ones((400, 2), np.float32))
        for kernel in (kernels.assign, kernels.squared_distances):
            print(len(kernel.stats.cache_hits), len(kernel.stats.cache_misses))
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["1", "0"] * 2


def test_scikit_learn_reaches_the_centres_of_fused_and_of_float64():
    theirs, ours = (set_up(name, task="k550-d6", n=2000, k=20).run() for name in ("scikit-learn", "fused"))
    points = generate("k550-d6", 2000)
    exact = reference.lloyd(points, initial_centres(points, 20))
    assert theirs.n_iter == ours.n_iter == exact.n_iter == 12
    np.testing.assert_allclose([theirs.centres, ours.centres], [exact.centres] * 2, atol=1e-5)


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


def test_one_run_compares_the_two_and_the_document_holds_only_ours(inline):
    typed = ["suite=kmeans", "backend=cpu", "suite.grid.task=k550-d6", "suite.grid.n=2000", "suite.grid.k=20"]
    both = "suite.grid.variant=fused,scikit-learn"
    one_thread = {"NUMBA_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    inline.benchctl("run", *typed, both, "repeats=1", *QUICK, env=one_thread)
    ours, theirs = inline.json("show", "results/a", "--baseline", "variant=scikit-learn")["cases"]
    assert ours["speedup"] == pytest.approx(theirs["seconds"] / ours["seconds"])
    for case in (ours, theirs):
        assert (case["metrics"]["threads"], case["metrics"]["flops"]) == (1, 2 * 2000 * 6 * 20 * 12)
    rows = json.loads((inline.path / "results/a/kmeans.json").read_text())
    schema_check(rows, "suites/kmeans/document.schema.json")
    assert [(row["backend"], row["variant"]) for row in rows] == [("cpu", "fused")]
