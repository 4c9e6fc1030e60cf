"""The CUDA kernel. Compiling needs nvcc; test_edge_cases.py runs it."""

import shutil
import subprocess

import pytest

from benchctl_suites.kmeans import fused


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
