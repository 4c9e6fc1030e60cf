"""The CUDA kernels' layouts. Compiling needs nvcc; test_edge_cases.py runs them."""

import shutil
import subprocess
from itertools import product

import pytest

from benchctl_suites.kmeans.layout import Card, ScreenLayout, layout_for
from benchctl_suites.kmeans.tasks import TASKS

H100, OLD_CARD = Card(90, 132, 227 * 1024), Card(60, 20, 48 * 1024)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize(("d", "k"), [(32, 100), (6, 550), (2, 9000), (128, 1024), (768, 4096)])
def test_it_compiles_without_spills(d, k, tmp_path):
    (tmp_path / "fused.cu").write_text(layout_for(10**7, d, k, H100).source())
    command = ["nvcc", "-std=c++17", "-arch=sm_90", "-cubin", "-Xptxas=-v,-warn-spills,-Werror", "fused.cu"]
    compiled = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stderr


@pytest.mark.parametrize("card", [H100, Card(89, 58, 99 * 1024), OLD_CARD])
def test_every_layout_fits_in_shared_memory(card):
    widths, counts = (
        (*range(1, 67), 128, 129, 300, 384, 1024, 5000, 100_000),
        (1, 2, 20, 64, 186, 256, 1000, 3000, 100_000),
    )
    for d, k, n in product(widths, counts, (100_000, 10**8)):
        layout = layout_for(n, d, k, card)
        assert layout.shared_bytes <= card.shared_bytes
        if isinstance(layout, ScreenLayout):
            assert 1 <= layout.splits <= -(-k // layout.block_centres)
            continue
        assert layout.staged > 0 or layout.nearest == "streamed"
        assert (layout.staged % layout.group, layout.chains % k) == (0, 0)


def test_only_cards_with_tf32_get_the_tensor_cores():
    assert [layout_for(10**6, 32, 100, card).nearest for card in (H100, OLD_CARD)] == [
        "tensor_cores",
        "registers",
    ]
    assert isinstance(layout_for(10**6, 128, 100, H100), ScreenLayout)
    assert layout_for(10**6, 128, 100, OLD_CARD).nearest == "streamed"


@pytest.mark.parametrize(
    ("n", "d", "k", "tile"),
    [
        *(
            (task.n, task.d, task.k, tile)
            for task, tile in zip(TASKS.values(), (512, 4096, 1024), strict=True)
        ),
        (600_000, 6, 550, 512),
    ],
)
def test_tiles_shrink_to_keep_every_multiprocessor_busy(n, d, k, tile):
    layout = layout_for(n, d, k, H100)
    assert layout.staged >= k
    assert layout.tile == tile
    assert n / (-(-n // (132 * layout.tile)) * 132 * layout.tile) > 0.85
