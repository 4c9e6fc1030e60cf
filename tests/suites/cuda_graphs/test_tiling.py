import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchctl import Skip
from benchctl_suites.cuda_graphs.tiling import Tiling, default_tiling, slab_rows, slabs


@pytest.mark.parametrize(
    ("family", "rows", "occupancy", "multiprocessors", "sizes"),
    [
        ("retained", 16, 6, 132, [16]),
        ("retained", 32, 6, 132, [32]),
        ("retained", 64, 6, 132, [49, 15]),
        ("row_retained", 32, 8, 132, [32]),
        ("row_retained", 64, 8, 132, [33, 31]),
        ("row_retained", 16, 3, 40, [3, 3, 3, 3, 3, 1]),
        ("row_retained", 2, 2, 16, [1, 1]),
    ],
)
def test_slabs_on_large_and_small_cards(family, rows, occupancy, multiprocessors, sizes):
    per_slab = slab_rows(rows, default_tiling(family, rows, 131072), occupancy, multiprocessors)
    assert per_slab == sizes[0]
    assert [len(slab) for slab in slabs(rows, per_slab)] == sizes


@given(st.integers(1, 300), st.integers(1, 300_000), st.integers(8, 16), st.integers(10, 150))
def test_slabs_are_the_largest_that_fit_and_cover_each_row_once(rows, columns, occupancy, multiprocessors):
    per_slab = slab_rows(rows, Tiling(columns, 4096, 256), occupancy, multiprocessors)
    blocks_per_row, room = len(range(0, columns, 4096)), occupancy * multiprocessors
    assert per_slab * blocks_per_row <= room
    assert per_slab == rows or (per_slab + 1) * blocks_per_row > room
    assert [row for slab in slabs(rows, per_slab) for row in slab] == list(range(rows))


@pytest.mark.parametrize("occupancy", [0, 2])
def test_a_row_that_cannot_be_resident_is_skipped_and_not_launched(occupancy):
    with pytest.raises(Skip, match=f"a row takes 33 blocks .* holds {16 * occupancy}"):
        slab_rows(1, Tiling(131073, 4096, 256), occupancy, 16)


@given(st.integers(1, 100), st.integers(1, 786_432), st.sampled_from([8, 16]))
def test_by_default_a_row_fits_in_one_cluster(rows, columns, blocks):
    tiling = default_tiling("cluster", rows, columns, blocks)
    assert tiling.tiles_per_row <= blocks
    assert tiling.width % 4 == tiling.threads % 32 == 0
    assert tiling.threads <= 1024
