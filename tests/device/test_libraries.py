"""Every array library on a real GPU is waited for and asked, whichever backend was named."""

import subprocess

import pytest

pytestmark = pytest.mark.gpu
ONCE = ("repeats=1", "warmup=0.05", "sampling=0.05")
SOURCE = """
def torch_product():
    import torch
    a = torch.randn(4096, 4096, device="cuda")
    yield lambda: a @ a
def jax_product():
    import jax
    a, product = jax.random.normal(jax.random.key(0), (8192, 8192)), jax.jit(lambda a: a @ a)
    yield lambda: product(a)
def cupy_block():
    import cupy
    return float(cupy.ones(100_000_000, cupy.float32)[-1])
def jax_block():
    import jax
    return float(jax.numpy.ones(100_000_000, "float32")[-1])
kept = []
def torch_leak():
    import torch
    kept.append(torch.ones(1000, device="cuda"))
def profiled(uses_profiler):
    import torch
    if uses_profiler:
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
            torch.ones(8, device="cuda").sum().item()
    yield lambda: torch.cuda._sleep(2_000_000)
def doubled(library, factor=2):
    xp = __import__(library)
    yield lambda: (xp.arange(10**6, device="cuda") if library == "torch" else xp.arange(10**6)) * factor
def added(library): yield from doubled(library, 3)
"""


@pytest.fixture
def case(inline):
    inline.write("bench.py", SOURCE)

    def measured(name, *typed):
        inline.benchctl("run", f"bench.py:{name}", *ONCE, *typed, "out=a")
        return inline.json("show", "a")["cases"][0]

    return measured


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_a_function_with_no_backend_is_measured_as_on_its_own(inline, case, library):
    found = case(f"{library}_product", "timer=device")
    assert found["timer"] == "device" and found["seconds"] > 0.001
    assert found["wall_seconds"] == pytest.approx(found["seconds"], rel=0.3)
    assert found["peak_extra_bytes"] >= 4 * 4096**2
    assert inline.journal("a")[0]["measured_by"] == [f"{library} on cuda:0"]


@pytest.mark.parametrize(
    ("name", "backend"), [("cupy_block", "torch"), ("jax_block", "jax"), ("jax_block", "cupy")]
)
def test_each_librarys_memory_is_counted(case, name, backend):
    assert case(name, f"backend={backend}")["peak_extra_bytes"] == pytest.approx(400e6, rel=0.35)


def test_a_leak_on_the_device_is_seen(case):
    assert case("torch_leak", "backend=torch")["growth_bytes"] == 4096


def test_cupti_outlives_a_workloads_profiler(inline, case):
    case(
        "profiled", "uses_profiler=false,true,0", "backend=torch", "timer=device", "isolation=round", "seed=4"
    )
    trials = inline.journal("a")
    assert [trial["params"]["uses_profiler"] for trial in trials].index(True) == 1
    assert {trial["timer_method"] for trial in trials} == {"CUPTI"}
    assert [trial["seconds"] for trial in trials] == pytest.approx([trials[0]["wall_seconds"]] * 3, rel=0.1)


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_outputs_on_the_gpu_are_compared(inline, case, library):
    typed = (
        "bench.py:doubled",
        "bench.py:added",
        f"library={library}",
        *ONCE,
        "--budget",
        "1ms",
        "isolation=round",
    )
    assert inline.json("ab", *typed)["cases"][0]["outputs_reason"] == "output[1] is 2 against 3"


def test_the_uuid_is_the_one_that_nvidia_smi_lists():
    from benchctl.backends.cupy import CupyBackend

    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    assert f"(UUID: {CupyBackend('cuda').describe()['uuid']})" in listed
