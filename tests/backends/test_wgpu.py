"""The metal and vulkan backends, on whichever of them this machine has."""

import re
import sys

import numpy as np
import pytest

from benchctl import Skip
from benchctl.backends import wgpu_clock, wgpu_convert, wgpu_queue
from benchctl.backends.wgpu import MetalBackend, VulkanBackend
from support import PLAIN_WORK, ROOT, lacking, run_trial

HERE, ELSEWHERE = (MetalBackend, VulkanBackend)[:: 1 if sys.platform == "darwin" else -1]
ADD = """
    override STEP: u32 = 1u;
    @group(0) @binding(0) var<storage, read_write> values: array<u32>;

    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u) {
        if id.x < arrayLength(&values) { values[id.x] += STEP; }
    }
"""


@pytest.fixture
def backend():
    try:
        return HERE(None)
    except Skip as reason:
        lacking(f"wgpu and a driver: {reason}")


def filled(backend, values):
    buffer = backend.buffer(4 * len(values))
    backend.upload(buffer, values, "uint32")
    return buffer


def read(backend, buffer):
    return backend.download(buffer, np.empty(buffer.nbytes // 4, np.uint32)).tolist()


def test_dispatches_run_in_order_with_their_overrides(backend):
    buffer, add_ten = filled(backend, [1, 2, 3]), backend.kernel(ADD, STEP=10)
    backend.compute((backend.kernel(ADD), [buffer], 1), (add_ten, [buffer], (1, 1)))
    assert read(backend, buffer) == [12, 13, 14]
    assert backend.kernel(ADD, STEP=10) is add_ten


def test_uploads_convert_and_pass_through_small_slabs(backend, monkeypatch):
    monkeypatch.setattr(wgpu_queue, "_SLAB_BYTES", 1 << 19)
    random = np.random.default_rng(0)
    arrays = [random.random(3), random.random((401, 999)).T, random.random(70_002, np.float32)[::2]]
    buffers = [backend.buffer(4 * array.size) for array in arrays]
    for buffer, array in zip(buffers, arrays, strict=True):
        backend.upload(buffer, array, "float32")
    for buffer, array in zip(buffers, arrays, strict=True):
        assert np.array_equal(backend.download(buffer, np.empty(array.shape), "float32"), array.astype("f4"))


@pytest.fixture
def many_slabs_and_threads(backend, monkeypatch):
    monkeypatch.setattr(wgpu_queue, "_SLAB_BYTES", 1 << 16)
    monkeypatch.setattr(wgpu_queue, "_SMALL_SLAB_BYTES", 1 << 12)
    monkeypatch.setattr(wgpu_convert, "_LEAST_SHARE", 1000)
    monkeypatch.setattr(backend._queue._converter, "_threads", 5)


@pytest.mark.parametrize("count", [1, 2001, 1 << 14, 3 << 14, 200_003])
def test_transfers_keep_their_order_with_passes_across_slabs(backend, many_slabs_and_threads, count):
    values, add = np.arange(count), backend.kernel(ADD)
    small, first = filled(backend, [3]), filled(backend, values)
    backend.compute((add, [first], count // 64 + 1))
    second = filled(backend, values)
    values[:] = 7  # Not for the uploads so far to see.
    backend.upload(second, values[: count // 2], "uint32")
    assert (read(backend, small), read(backend, first)) == ([3], list(range(1, count + 1)))
    every_other = np.zeros(2 * count)[::2]
    assert backend.download(second, every_other, "uint32") is every_other
    assert every_other.tolist() == [7] * (count // 2) + list(range(count // 2, count))


def test_large_transfers_create_buffers_only_at_first(backend, many_slabs_and_threads):
    read(backend, filled(backend, np.arange(200_003)))
    created = backend.buffer_allocations
    for _ in range(3):
        read(backend, filled(backend, np.arange(200_003)))
    assert backend.buffer_allocations == created


@pytest.mark.parametrize("place", [0, 20_000, -1])
def test_a_threads_error_reaches_the_caller_and_spoils_nothing(backend, many_slabs_and_threads, place):
    kept, values = filled(backend, [1, 2]), np.arange(100_000).astype(object)
    values[place] = "many"
    with pytest.raises(ValueError, match="many"):
        filled(backend, values)
    frozen = np.empty(100_000, np.uint32)
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        backend.download(filled(backend, range(100_000)), frozen)
    assert read(backend, kept) == [1, 2]
    assert read(backend, filled(backend, range(100_000))) == list(range(100_000))


def test_a_buffer_that_went_back_keeps_its_queued_work_apart_from_the_next_holder(backend):
    backend.compute((backend.kernel(ADD), [filled(backend, [5, 5])], 1))
    created = backend.buffer_allocations
    second = filled(backend, [7, 8, 9])
    assert backend.buffer_allocations == created
    third = filled(backend, [0])
    assert backend.buffer_allocations == created + 1
    backend.compute((backend.kernel(ADD), [second], 1))
    assert (read(backend, second), read(backend, third)) == ([8, 9, 10], [0])


def test_the_peak_counts_buffers_held_at_once_and_release_spares_those_in_use(backend):
    kept = filled(backend, [4])

    def call():
        backend.buffer(1000)
        return backend.buffer(400), backend.buffer(800)

    assert backend.peak_extra_bytes(call)[0] == 1200
    backend.release()
    assert read(backend, kept) == [4]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b, buffer: b.buffer(6), "multiple of 4 bytes, not 6"),
        (lambda b, buffer: b.upload(buffer, np.zeros(1)), "WGSL has no float64"),
        (lambda b, buffer: b.download(buffer, np.zeros(1, np.int64)), "WGSL has no int64"),
        (
            lambda b, buffer: b.upload(buffer, np.zeros(3), "f4"),
            "takes 12 bytes as float32, and the buffer has 8",
        ),
        (lambda b, buffer: b.compute((b.kernel(ADD), [buffer], 2**32)), "workgroups in up to 3 dimensions"),
        (lambda b, buffer: b.compute((b.kernel(ADD), [buffer, buffer], 1)), "bindings"),
        (lambda b, buffer: b.compute((b.kernel(ADD), [np.zeros(2)], 1)), "backend.buffer"),
        (lambda b, buffer: b.kernel(ADD.replace("+= STEP", "+= STPE")), "STPE"),
    ],
)
def test_a_mistake_is_named_and_spoils_no_queued_work(backend, mistake, message):
    buffer = filled(backend, [1, 2])
    with pytest.raises(Exception, match=message):
        mistake(backend, buffer)
    assert read(backend, buffer) == [1, 2]


def test_devices_that_are_not_here(backend):
    with pytest.raises(Skip, match="cannot run on device=cuda"):
        HERE("cuda")
    with pytest.raises(Skip, match=f"finds no device .*:99; choose from: {backend.device} "):
        HERE(backend.device.partition(":")[0] + ":99")
    if ELSEWHERE is MetalBackend:
        with pytest.raises(Skip, match="it needs macOS"):
            ELSEWHERE(None)


def test_a_software_device_is_labelled(backend):
    facts = backend.describe()
    assert ("software device" in facts.get("caveat", "")) == ("llvmpipe" in facts["model"])


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS may give no timestamps")
def test_the_timer_spans_all_passes_of_a_call(backend, monkeypatch):
    monkeypatch.setattr(wgpu_clock, "_KEPT_PASSES", 4)
    dispatch, passes = (backend.kernel(ADD), [filled(backend, range(6400))], 100), []
    with backend.device_timer() as timer:
        for _ in range(2):  # The second time, the stamps wrap around.
            span_s = timer.time(lambda: passes.extend(backend.compute(dispatch) for _ in range(3)))
            assert span_s >= sum(each.seconds() for each in passes[-3:]) * 0.999 > 0
        assert passes[0].seconds() is None
        with pytest.raises(Skip, match="no compute pass"):
            timer.time(lambda: None)


@pytest.mark.parametrize(
    ("ticks", "seconds"), [((0, 0), None), ((0, 9), None), ((9, 4), None), ((4, 9), 250e-9)]
)
def test_ticks_are_scaled_and_bad_ones_are_unknown(backend, monkeypatch, ticks, seconds):
    timed = backend.compute((backend.kernel(ADD), [filled(backend, [1])], 1))
    monkeypatch.setattr(backend._clock, "_ticks", lambda first, last: ticks)
    monkeypatch.setattr(backend._clock, "_tick_s", 50e-9)
    assert timed.seconds() == pytest.approx(seconds)


def test_a_software_device_does_not_run_unasked(backend, inline):
    if not backend.is_software:
        pytest.skip("this is a real GPU")
    inline.suite(PLAIN_WORK, backends=[backend.name])
    assert "only a software device; to use that, add backend=" in inline.refusal("run", "suite=demo")


def test_the_suite_in_the_manual(backend):
    manual, names = (ROOT / "docs/guides/wgpu.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names)
    trial = run_trial(lambda: names["Scale"](n=1000), backend, warmup_s=0, sampling_s=0, timer="device")
    assert trial["timer"] == "device" or (sys.platform == "darwin" and "timestamps" in trial["timer_note"])
    assert trial["device_memory"]["peak_extra_bytes"] == 4000
    assert trial["metrics"] == {"bytes": 8000}
