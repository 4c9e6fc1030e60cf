"""`pixel` launches what the cache says."""

import pytest

from benchctl_suites.reductions import cache
from benchctl_suites.reductions.shapes import laid_out

SHAPE = laid_out((1, 32, 2, 2, 2), "contiguous", "bfloat16")


@pytest.fixture
def x(device):
    from benchctl_suites.reductions.data import random_input

    return random_input(SHAPE, device)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "reductions.json"


@pytest.fixture
def write(x, file):
    from benchctl_suites.reductions.launch import describe_device

    def write(config, others=(), device=None, encoding="utf-8"):
        times = dict.fromkeys((0, config, *others), 1.0)
        entry = cache.Entry(SHAPE, device or describe_device(x.device), config, times)
        file.write_text(cache.dumps([entry]), encoding=encoding)

    return write


@pytest.fixture
def launched(device, file, monkeypatch):
    """Calls `pixel`, checks its output, and gives the config that it launched."""
    from benchctl_suites.reductions import launch, reference
    from benchctl_suites.reductions.tuned import pixel

    configs, call = [], launch.Plan.__call__
    monkeypatch.setattr(launch.Plan, "__call__", lambda plan, x: configs.append(plan.config) or call(plan, x))

    def launched(x):
        reference.check(x, pixel(x, file))
        return configs.pop()

    return launched


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_winner_runs_and_a_rewritten_cache_is_read_again(x, write, launched, encoding):
    write(3, encoding=encoding)
    assert launched(x) == 3
    write(2, others=[1, 4], encoding=encoding)
    assert launched(x) == 2


def test_an_unknown_shape_falls_back(torch, x, write, launched):
    write(3)
    assert launched(x[:, :, :1]) == 0
    assert launched(x.half()) == 0
    assert launched(x.contiguous(memory_format=torch.channels_last_3d)) == 0


def test_the_stride_of_an_axis_of_size_1_does_not_count(x, write, launched):
    write(3)
    assert launched(x.as_strided(x.shape, (16, *x.stride()[1:]))) == 3


def test_another_device_falls_back(x, write, launched):
    write(3, device="Other GPU|sm120|30|cuda13.0|torch2.10.0")
    assert launched(x) == 0


def test_a_missing_or_damaged_cache_is_an_error(x, file, write, launched):
    with pytest.raises(FileNotFoundError, match=r"reductions\.json"):
        launched(x)
    write(3)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(ValueError, match=r"reductions\.json is damaged: it is not JSON"):
        launched(x)


@pytest.mark.parametrize(
    ("spoil", "error", "cause"),
    [
        (lambda x: x.float(), TypeError, "bfloat16 or float16, not torch.float32"),
        (lambda x: x.tolist(), TypeError, "torch.Tensor, not list"),
        (lambda x: x[0], ValueError, "five axes"),
        (lambda x: x.requires_grad_(), ValueError, "no gradient"),
        (lambda x: x.to("meta"), ValueError, "x is on meta"),
    ],
)
def test_a_bad_tensor_is_refused(x, write, launched, spoil, error, cause):
    write(3)
    with pytest.raises(error, match=cause):
        launched(spoil(x))
