"""What the suite does where it cannot run."""

from types import SimpleNamespace

import pytest

from benchctl import Skip
from benchctl_suites.cuda_graphs.workload import NormalisedSoftmax


def test_without_a_gpu_one_line_says_what_is_needed(project):
    done = project.benchctl("run", "suite=cuda_graphs", code=2, env={"CUDA_VISIBLE_DEVICES": ""})
    (line,) = done.stderr.splitlines()
    assert "NVIDIA GPU" in line or "no CUDA device" in line
    assert not done.stdout
    assert not list(project.path.iterdir())


def test_a_baseline_skips_on_the_cpu():
    with pytest.raises(Skip, match="need an NVIDIA GPU, and the device is cpu"):
        NormalisedSoftmax(1, 100, "eager").setup(SimpleNamespace(device="cpu"))


@pytest.mark.parametrize(
    ("axis", "value"),
    [("rows", 0), ("columns", 0), ("columns", 2**31), ("W", 0), ("W", 1001), ("T", 100), ("T", 2048)],
)
def test_an_impossible_shape_is_refused_by_name(axis, value):
    with pytest.raises(ValueError, match=f"^{axis} must be .*, not {value}$"):
        NormalisedSoftmax(**{"rows": 1, "columns": 100, "family": "retained", axis: value})
