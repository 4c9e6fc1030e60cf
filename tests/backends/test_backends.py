import sys
import time
from types import SimpleNamespace
from unittest.mock import MagicMock, Mock

import pytest

from benchctl import Skip
from benchctl.backends.cpu import CpuBackend
from benchctl.backends.cuda import device_index
from benchctl.backends.cupy import CupyBackend
from benchctl.backends.jax import JaxBackend
from benchctl.backends.numpy import NumpyBackend
from benchctl.backends.torch import TorchBackend


@pytest.mark.parametrize("backend_class", [CpuBackend, NumpyBackend, TorchBackend, JaxBackend])
def test_a_backend_on_the_cpu_offers_the_array_api(backend_class):
    if backend_class in (TorchBackend, JaxBackend):
        pytest.importorskip(backend_class.name)
    backend = backend_class("cpu")
    joined = backend.xp.concat([backend.xp.ones(2), backend.xp.ones(3)])
    backend.synchronize()
    assert (backend.device, float(backend.xp.sum(joined))) == ("cpu", 5)


@pytest.mark.parametrize(
    ("backend_class", "extra"), [(TorchBackend, "torch"), (CupyBackend, "cuda13"), (JaxBackend, "jax")]
)
def test_a_missing_library_names_its_extra_and_the_command(backend_class, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, backend_class.name, None)
    with pytest.raises(Skip, match=rf"the extra '{extra}'.*pip install .*\[{extra}\]"):
        backend_class(None)


@pytest.mark.parametrize(("device", "index"), [("cuda", 0), ("cuda:1", 1)])
def test_a_cuda_device_is_named_by_its_visible_index(device, index):
    assert device_index("cupy", device, 2) == index


@pytest.mark.parametrize(
    ("device", "visible", "named"),
    [("cuda:2", 2, "choose from: cuda:0, cuda:1"), ("cuda", 0, "no CUDA device"), ("mps", 1, "device=mps")],
)
def test_an_absent_device_is_a_skip_that_gives_the_choices(device, visible, named):
    with pytest.raises(Skip, match=named):
        device_index("cupy", device, visible)


@pytest.fixture
def mac(monkeypatch):
    """torch, made to believe in an Apple GPU."""
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", lambda *_, device: torch.tensor(1))
    return torch


def test_an_apple_gpu_that_cannot_allocate_is_passed_over(mac, monkeypatch):
    monkeypatch.setattr(mac, "ones", Mock(side_effect=RuntimeError("MPS backend out of memory")))
    assert TorchBackend(None).device == "cpu"
    with pytest.raises(Skip, match="no usable Apple GPU"):
        TorchBackend("mps")


def test_an_apple_gpu_has_a_name_in_an_older_torch(mac, monkeypatch):
    monkeypatch.delattr(mac.backends.mps, "get_name", raising=False)
    assert TorchBackend(None).describe()["model"] == "Apple GPU"


@pytest.mark.parametrize(("counters", "peak"), [({"peak": 700}, (600, "peak")), ({}, (0, "polled"))])
def test_an_apple_gpus_peak_is_counted_where_torch_counts_it(mac, monkeypatch, counters, peak):
    monkeypatch.setattr(mac.mps, "current_allocated_memory", lambda: 100)
    accelerator = Mock(memory_stats=lambda: counters, max_memory_allocated=lambda: counters.get("peak", 0))
    monkeypatch.setattr(mac, "accelerator", accelerator)
    extra_bytes, method = TorchBackend(None).peak_extra_bytes(lambda: time.sleep(0.2))
    assert (extra_bytes, method.split()[-1]) == peak


def test_torch_prefers_an_apple_gpu_to_the_cpu_and_waits_for_it(mac, monkeypatch):
    waits = []
    monkeypatch.setattr(mac.mps, "synchronize", lambda: waits.append("mps"))
    backend = TorchBackend(None)
    backend.synchronize()
    assert (backend.device, backend.asynchronous, waits) == ("mps", True, ["mps"])


@pytest.mark.parametrize(
    ("platform", "default", "name"), [("gpu", "gpu", "cuda:0"), ("gpu", "cpu", "cpu"), ("tpu", None, "tpu:0")]
)
def test_jax_keeps_its_work_on_the_device_where_it_was(monkeypatch, platform, default, name):
    devices = {
        kind: SimpleNamespace(platform=kind, id=0, device_kind="made up") for kind in (platform, "cpu")
    }
    jax = MagicMock(devices=lambda kind=None: [devices[kind or platform]])
    jax.config.jax_default_device = default
    monkeypatch.setitem(sys.modules, "jax", jax)
    monkeypatch.delitem(sys.modules, "jax._src.xla_bridge", raising=False)
    for helper in ("device_waiter", "uuid_of", "ManagedCard"):
        monkeypatch.setattr(f"benchctl.backends.jax.{helper}", MagicMock())

    assert JaxBackend.device_in_use() == JaxBackend(name).device == JaxBackend(None).device == name
    jax.config.update.assert_not_called()
