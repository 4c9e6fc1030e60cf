"""Kernels by name, and their time without the gaps, on a real GPU."""

import pytest

from support import BRIEF

pytestmark = pytest.mark.gpu

BENCH = """
    import time
    import torch

    def step(rows):
        values, matrix = torch.rand(1 << 22, device="cuda"), torch.rand(1024, 1024, device="cuda")
        yield lambda: [values.sin(), matrix @ matrix, values[:rows].cumsum(0), values.sum()][0].shape

    def paused():
        values = torch.rand(1 << 20, device="cuda")
        yield lambda: [values.sin(), time.sleep(0.002), values.cos()][0].shape
"""


def test_the_kernel_that_got_more_work_is_named_first(project):
    pytest.importorskip("cupti")
    project.write("bench.py", BENCH)
    typed = ("bench.py:step", "backend=torch", "--sides", "rows=100000,4000000", "--profile")
    (case,) = project.json("ab", *typed, *BRIEF, "sampling=0.02")["cases"]
    first = next(entry for entry in case["profile"] if "counts" in entry)
    assert "Scan" in first["name"] and first["counts"] == [1, 1] and first["interval"][0] > 0


def test_the_kernels_timer_leaves_out_a_pause(project):
    pytest.importorskip("cupti")
    project.write("bench.py", BENCH)
    project.benchctl("run", "-m", "bench.py:paused", "backend=torch", "timer=device,kernels", "repeats=1")
    with_pause, without = project.json("show", "results/a")["cases"]
    assert without["timer"] == "kernels" and without["seconds"] < 0.001 < with_pause["seconds"]
