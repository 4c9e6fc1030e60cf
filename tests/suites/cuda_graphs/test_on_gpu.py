"""The kernels and their graphs on a real card."""

from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

from benchctl import Skip
from benchctl_suites.cuda_graphs.reference import HARD_DATA
from benchctl_suites.cuda_graphs.workload import NormalisedSoftmax
from support import QUICK, strict_json

pytestmark = pytest.mark.gpu
FAMILIES = ["local_recompute", "retained", "row_retained", "cluster"]


@pytest.fixture(autouse=True)
def cupy():
    return pytest.importorskip("cupy")


@contextmanager
def set_up(family, rows=2, columns=131072, **axes):
    work = NormalisedSoftmax(rows, columns, family, **axes)
    try:
        work.setup(SimpleNamespace(device="cuda:0"))
        yield work
    finally:
        work.teardown()


def checked_metrics(family, **axes):
    if family == "cluster" and int(pytest.importorskip("cupy").cuda.Device().compute_capability) < 90:
        pytest.skip("needs a card with clusters")
    with set_up(family, **axes) as work:
        work.run()
        output = work.run()
        work.check(output)
        return work.metrics(output)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "axes",
    [
        {"rows": 1},
        {"rows": 64},
        {"rows": 3, "columns": 100_004, "launch": "stream"},
        {"columns": 1},
        {"columns": 1024},
        {"columns": 1025},
        {"columns": 786_432},
        {"columns": 4097, "W": 1000, "T": 96},
        {"columns": 70_001, "W": 16384, "T": 1024},
    ],
    ids=str,
)
def test_it_agrees_with_float64(family, axes):
    metrics = checked_metrics(family, **axes)
    assert ("nodes" in metrics) == ("launch" not in axes)


@pytest.mark.parametrize("family", ["retained", "row_retained"])
def test_slabs_follow_the_occupancy(family, cupy):
    metrics = checked_metrics(family, rows=150, W=16384, T=1024, columns=70_001)
    resources = metrics["resources"]["cooperative"]
    resident_blocks = resources["active_blocks_per_sm"] * cupy.cuda.Device().attributes["MultiProcessorCount"]
    assert metrics["slab_rows"] == resident_blocks // 5 < 150
    assert metrics["cooperative"] == [1] * -(-150 // metrics["slab_rows"])
    assert resources["dynamic_shared_bytes"] == 4 * 16384 + 256


@pytest.mark.parametrize(
    ("family", "axes", "reason"),
    [
        ("retained", {"W": 4}, "a row takes 32768 blocks"),
        ("row_retained", {"W": 131072}, "bytes of shared memory"),
        ("cluster", {"W": 4096}, "at most 16|no thread-block clusters"),
        ("cluster", {"T": 32}, "raise T|no thread-block clusters"),
        ("cluster", {"columns": 2**22}, "registers|no thread-block clusters"),
    ],
)
def test_what_the_card_cannot_hold_is_skipped(family, axes, reason):
    with pytest.raises(Skip, match=reason), set_up(family, **axes):
        pass


def test_a_card_without_clusters_skips(monkeypatch):
    monkeypatch.setattr("benchctl_suites.cuda_graphs.driver.has_clusters", lambda device: False)
    with pytest.raises(Skip, match="no thread-block clusters"), set_up("cluster"):
        pass


def test_a_card_with_only_portable_clusters_gets_wider_tiles(monkeypatch):
    admit = "benchctl_suites.cuda_graphs.driver.admit_cluster"
    monkeypatch.setattr(admit, lambda function, blocks, threads: blocks <= 8)
    assert checked_metrics("cluster", rows=1)["W"] == 131072 // 8


def test_output_from_set_up_does_not_pass_for_a_replay():
    with set_up("retained") as work, pytest.raises(ValueError, match="has nan in column 0"):
        work.check(work._subject)


def test_statistics_left_by_an_earlier_replay_do_not_pass():
    with set_up("local_recompute") as work:
        output = work.run()
        output.launch = replace(output._schedule, launches=output._schedule.launches[2:]).enqueue
        with pytest.raises(ValueError, match="constant"):
            work.check(work.run())


def test_a_run_times_hard_data_and_keeps_it_out_of_the_document(project):
    data = ",".join(["uniform", *HARD_DATA])
    grid = ("suite.grid.rows=2", "suite.grid.columns=100003", f"suite.grid.data={data}")
    project.benchctl("run", "suite=cuda_graphs", "repeats=1", *grid, *QUICK)
    good = [trial for trial in project.journal() if trial["status"] == "ok"]
    entries = strict_json((project.path / "results/a/cuda_graphs.json").read_text())
    assert [entry["family"] for entry in entries] in (FAMILIES, FAMILIES[:3])
    assert len(good) == 10 * len(entries)
