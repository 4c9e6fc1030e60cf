"""The suite as a user runs it."""

import json
import sys
from collections import Counter

import pytest
import yaml

from benchctl.backends.cpu import CpuBackend
from benchctl.backends.numpy import NumpyBackend
from benchctl.spec import grid
from benchctl.spec.suite import parse_suite
from benchctl_suites.finance import baseline, workload
from benchctl_suites.finance.document import FinanceDocument
from benchctl_suites.finance.workload import Finance
from support import QUICK, ROOT, lacking, schema_check

GPU = "metal" if sys.platform == "darwin" else "vulkan"
EXAMPLE = ROOT / "results/examples/finance"


def test_the_full_grid_has_69_cells_three_times():
    suite = parse_suite(yaml.safe_load((ROOT / "conf/suite/finance.yaml").read_text()))
    points = grid.points(suite, "full")
    kept = [p for b in ("cpu", "metal") for p in points if not grid.is_excluded(suite, {**p, "backend": b})]
    assert Counter(point["threads"] for point in kept) == {1: 69, "all": 69, 0: 69}
    assert max(point["S"] * point["n"] for point in kept) == 39_000_000


def test_a_run_writes_a_document_that_pairs_with_its_folder(inline):
    cell = ("suite.grid.kernel=realized_fused", "suite.grid.S=2", "suite.grid.n=5000")
    inline.benchctl("run", "suite=finance", f"backend={GPU}", "repeats=1", *cell, *QUICK)
    for trial in inline.journal():
        if trial["status"] == "skipped":
            lacking(trial["reason"])
    path = inline.path / "results/a/finance.ndjson"
    library, *calls = records = [json.loads(line) for line in path.read_text().splitlines()]
    for record in records:
        schema_check(record, "suites/finance/document.schema.json")
    assert 0 < library["seconds"] < library["wall_first_call"] < library["t"] < 280
    for call in calls:
        assert call["wall_seconds"] >= call["kernel_wall_seconds"] > call["device_seconds"]
        assert call["peak_rss_after"] >= call["peak_rss_before"] > 0
    (on_gpu,) = (call for call in calls if call["backend"] == GPU)
    assert on_gpu["buffer_allocations"] == 0
    assert on_gpu["note"].startswith("runtime chunks=4 convert_s=")
    assert on_gpu["device_seconds"] > 0 or GPU == "metal"
    compared = inline.json("compare", "results/a", path)
    assert (len(compared["cases"]), compared["only_a"], compared["only_b"]) == (1, [], [])


def test_all_threads_are_counted_for_the_document():
    work = Finance("realized_fused", 100, 390, threads="all")
    try:
        work.setup(CpuBackend(None))
    except workload.Skip as reason:
        lacking(reason)
    output = work.run()
    work.check(output)
    threads = sys.modules["numba"].config.NUMBA_NUM_THREADS
    assert work.metrics(output) == {
        "bytes": 316_000,
        "kernel_wall_seconds": output[1],
        "cpu": {"threads": threads},
    }


def test_a_wrong_kernel_fails_its_check(monkeypatch):
    right = baseline.compute
    monkeypatch.setattr(baseline, "compute", lambda problem: right(problem) * (1 + 1e-8))
    work = Finance("realized_fused", 2, 50)
    work.setup(NumpyBackend(None))
    with pytest.raises(AssertionError, match="fp64 may be off by"):
        work.check(work.run())


def test_without_numba_the_cpu_cases_are_skipped(monkeypatch):
    monkeypatch.setattr(workload, "find_spec", lambda name: None)
    with pytest.raises(workload.Skip, match="the extra 'cpu'"):
        Finance("realized_fused", 2, 50).setup(CpuBackend(None))


@pytest.mark.parametrize(("axis", "value"), [("S", 0), ("n", 1), ("window", -1), ("k", 0)])
def test_impossible_sizes_are_named(axis, value):
    with pytest.raises(ValueError, match=f"{axis} must be at least"):
        Finance(**{"kernel": "garch_nll_P1", "S": 1, "n": 10, axis: value})


def test_the_kept_example_is_the_full_grid(inline):
    cases = inline.json("show", EXAMPLE)["cases"]
    assert Counter(case["status"] for case in cases) == {"ok": 207}
    document = FinanceDocument().read((EXAMPLE / "finance.ndjson").read_text())
    assert {case.name for case in document.cases} == {case["name"] for case in cases}
