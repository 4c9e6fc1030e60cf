"""A real GPU is kept at its full clock, here with a made-up device and clock."""

from collections import defaultdict
from itertools import pairwise

import pytest

from benchctl_suites.finance import data, gpu, waking
from benchctl_suites.finance.workload import Finance


class Device:
    name, limits = "vulkan", defaultdict(lambda: 2**30)

    def __init__(self, is_software):
        self.is_software, self.now_s, self.loaded_at = is_software, 0.0, []

    def compute(self, *_):
        self.now_s += 0.01
        self.loaded_at.append(self.now_s)

    def __getattr__(self, _name):
        return lambda *_, **__: None


@pytest.fixture
def set_up(monkeypatch):
    generate = data.generate
    monkeypatch.setattr(data, "generate", lambda kernel, *_: generate(kernel, 1, 10))
    monkeypatch.setattr(gpu, "load_library", lambda backend: {})

    def set_up(device):
        monkeypatch.setattr(waking, "perf_counter", lambda: device.now_s)
        (work := Finance("realized_fused", 1, 10, threads=0)).setup(device)
        return work

    return set_up


def test_a_long_trial_wakes_the_gpu_before_its_clock_sinks_and_not_at_every_call(set_up):
    work = set_up(device := Device(is_software=False))
    for _ in range(200):
        work.reset()
        device.now_s += 0.05
    pauses = [later - earlier for earlier, later in pairwise([*device.loaded_at, device.now_s])]
    assert 1 < max(pauses) < 1.5


def test_trials_in_quick_succession_share_one_waking(set_up):
    set_up(device := Device(is_software=False))
    loads = len(device.loaded_at)
    set_up(device).reset()
    assert len(device.loaded_at) == loads > 0


def test_a_software_device_is_left_alone(set_up):
    assert not hasattr(set_up(device := Device(is_software=True)), "reset")
    assert device.loaded_at == []
