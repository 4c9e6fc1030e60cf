"""The kernels against float64: compiled where there is a GPU, and interpreted elsewhere."""

import pytest

from benchctl_suites.reductions.choice import candidates
from benchctl_suites.reductions.shapes import laid_out

LAYOUTS = ["contiguous", "channels-last", "view"]


@pytest.fixture
def make(device):
    from benchctl_suites.reductions.data import random_input

    return lambda sizes, layout="contiguous", dtype="bfloat16": random_input(
        laid_out(sizes, layout, dtype), device
    )


@pytest.fixture
def verify(torch, device, monkeypatch):
    """Checks every candidate, or the given configs, on outputs that start out as NaN."""
    from benchctl_suites.reductions import reference
    from benchctl_suites.reductions.launch import launch

    empty_like = torch.empty_like
    monkeypatch.setattr(torch, "empty_like", lambda *a, **k: empty_like(*a, **k).fill_(torch.nan))

    def verify(x, configs=None):
        for config in configs or candidates(x.shape[1]):
            reference.check(x, y := launch(x, config))
        return y

    return verify


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_two_items_whose_pixels_fill_no_tile(make, verify, layout, dtype):
    verify(make((2, 64, 3, 5, 5), layout, dtype))


@pytest.mark.parametrize("channels", [1, 3, 96, 1000, 2048])
@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_the_general_kernel_takes_any_channel_count(make, verify, layout, channels):
    assert candidates(channels) == (0,)
    verify(make((2, channels, 1, 3, 3), layout))


def test_loops_have_the_plain_bounds_that_an_older_interpreter_needs(make, verify, device, monkeypatch):
    if device != "cpu":
        pytest.skip("needs the interpreter")
    bounds = []

    def noting_range(*given):
        bounds.extend(given)
        return range(*given)

    monkeypatch.setattr("benchctl_suites.reductions.kernels.range", noting_range, raising=False)
    verify(make((1, 96, 1, 1, 3)))
    assert set(map(type, bounds)) == {int}


@pytest.mark.parametrize("channels", [32, 128, 256, 512, 1024])
@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_every_tile(make, verify, layout, channels):
    verify(make((1, channels, 1, 3, 7), layout))


@pytest.mark.parametrize(
    "view",
    [
        pytest.param(lambda x: x[:, :, :, 1:, 1:4], id="cropped"),
        pytest.param(lambda x: x[:, ::2, ::2], id="stepped"),
        pytest.param(lambda x: x.transpose(2, 4), id="transposed"),
        pytest.param(lambda x: x[:, :, :1].expand(-1, -1, 2, -1, -1), id="expanded"),
        pytest.param(lambda x: x[:, :, :, 2:3, 3:4], id="one pixel a frame"),
        pytest.param(lambda x: x[:, :, 1:2, 1:2, 1:2], id="one pixel"),
    ],
)
def test_any_strides(make, verify, view):
    verify(view(make((2, 64, 3, 4, 5))), configs=(0, 3))


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_zeros_stay_zero(make, verify, dtype):
    assert not verify(make((1, 32, 1, 2, 3), dtype=dtype).zero_()).any()


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_extreme_values(torch, make, verify, dtype):
    x = make((1, 1024, 1, 1, 4), dtype=dtype)
    x[:, 0, ..., 0] = -60000  # v is -32, where sigmoid must not cancel.
    x[:, 2:4, ..., 3] = -60000  # Neighbours with the largest product of their sigmoids' denominators.
    x[..., 1] = 60000  # Its square overflows float16.
    x[..., 2] *= 1e-4  # The 1e-6 outweighs the mean.
    verify(x)


def test_a_known_value(torch, make, verify):
    y = verify(make((1, 32, 1, 1, 2), dtype="float16").fill_(3))
    assert y.float().unique().tolist() == pytest.approx([0.7310586], abs=2**-11)  # sigmoid(1)


def test_later_tensors_of_one_shape_at_any_address(torch, make, verify):
    """A kernel that was compiled for aligned loads must not be launched again on an odd address."""
    x = make((1, 64, 1, 4, 8))
    for offset in (1, 0, 8, 1, 0):
        room = torch.empty(offset + x.numel(), dtype=x.dtype, device=x.device)
        verify(room[offset:].view(x.shape).copy_(x.roll(offset, 1)), configs=(0, 3))


@pytest.mark.gpu
def test_a_later_launch_joins_the_graph_that_is_being_captured(torch, make):
    from benchctl_suites.reductions import reference
    from benchctl_suites.reductions.launch import launch

    x, graph = make((1, 64, 1, 4, 8)), torch.cuda.CUDAGraph()
    launch(x, 3)
    with torch.cuda.graph(graph):
        y = launch(x, 3)
    x.neg_()
    graph.replay()
    reference.check(x, y)


def test_an_empty_tensor(torch, device):
    from benchctl_suites.reductions.launch import launch

    assert launch(torch.empty(1, 32, 0, 2, 2, dtype=torch.float16, device=device), 1).shape == (
        1,
        32,
        0,
        2,
        2,
    )


def test_more_items_than_one_grid_holds(make, verify, monkeypatch):
    monkeypatch.setattr("benchctl_suites.reductions.launch._MOST_ITEMS", 2)
    verify(make((5, 32, 1, 1, 3)), configs=(0, 1))


@pytest.mark.parametrize("axis", range(5))
def test_input_offsets_past_2_to_the_31(torch, device, make, verify, axis):
    """Each stride fits 32 bits, and its product with an index does not. Few of the pages are touched."""
    values = make((3, 32, 3, 3, 3))
    strides = list(values.stride())
    strides[axis] = 2**31 // (values.size(axis) - 1) + 4096
    x = torch.empty_strided(values.shape, strides, dtype=values.dtype, device=device).copy_(values)
    verify(x, configs=(0, 3))


@pytest.mark.gpu
@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_output_offsets_past_2_to_the_31(torch, make, verify, layout):
    if torch.cuda.mem_get_info()[0] < 16e9:
        pytest.skip("needs 16 GB on the GPU")
    verify(make((1, 128, 17, 1024, 1024), layout))


@pytest.mark.gpu
def test_more_items_than_cuda_allows_in_a_grid(make, verify):
    verify(make((70000, 32, 1, 1, 2)), configs=(0, 1))
