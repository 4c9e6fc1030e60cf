"""Every kernel compiles, which needs nvcc and no GPU."""

import re
import shutil
import subprocess

import pytest

from benchctl_suites.cuda_graphs.sources import compiler_options, source
from benchctl_suites.cuda_graphs.tiling import default_tiling
from support import lacking


def registers_of_kernels(family, tiling, architecture, folder):
    if not shutil.which("nvcc"):
        lacking("nvcc")
    (folder / "kernels.cu").write_text(source(family))
    command = ["nvcc", f"-arch={architecture}", "-cubin", "-ftz=true", "-Xptxas=-v,-warn-spills,-Werror"]
    compiled = subprocess.run(
        [*command, *compiler_options(family, tiling), "kernels.cu"],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert compiled.returncode == 0, compiled.stderr
    found = re.findall(r"entry function '(\w+)'.*?Used (\d+) registers", compiled.stderr, re.DOTALL)
    return {name: int(count) for name, count in found}


@pytest.mark.parametrize(
    ("family", "rows", "kernels", "most_registers"),
    [
        ("local_recompute", 64, {"phase_a", "phase_b", "phase_c"}, 32),
        ("retained", 64, {"retained"}, 40),
        ("row_retained", 64, {"retained"}, 32),
        ("cluster", 1, {"cluster"}, 48),
        ("cluster", 64, {"cluster"}, 80),
    ],
)
def test_it_stays_within_its_registers_without_spills(family, rows, kernels, most_registers, tmp_path):
    registers = registers_of_kernels(family, default_tiling(family, rows, 131072), "sm_90", tmp_path)
    assert set(registers) == kernels
    assert max(registers.values()) <= most_registers


# One family for each file.
@pytest.mark.parametrize("family", ["local_recompute", "row_retained", "cluster"])
def test_it_compiles_for_ragged_rows_and_for_older_cards(family, tmp_path):
    architecture = "sm_90" if family == "cluster" else "sm_75"
    assert registers_of_kernels(family, default_tiling(family, 1, 100_003), architecture, tmp_path)
