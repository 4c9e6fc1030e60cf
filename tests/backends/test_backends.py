import sys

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


def test_torch_prefers_an_apple_gpu_to_the_cpu_and_waits_for_it(monkeypatch):
    torch, waits = pytest.importorskip("torch"), []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "synchronize", lambda: waits.append("mps"))
    backend = TorchBackend(None)
    backend.synchronize()
    assert (backend.device, backend.asynchronous, waits) == ("mps", True, ["mps"])
