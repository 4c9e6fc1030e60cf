"""Device time, cache flushes and throttling, on a made-up GPU."""

import sys
import time
import types
from contextlib import contextmanager

import pytest

from benchctl import Skip
from benchctl.backends import cupti as tracing
from benchctl.backends import events
from benchctl.backends.cuda import best_timer
from benchctl.backends.cupy import CupyBackend
from benchctl.backends.nvml import ManagedCard
from benchctl.backends.torch import TorchBackend
from benchctl.worker.timers import TIMERS
from benchctl.worker.timers.clock import ClockTimer
from support import run_trial


class Gpu:
    """Backend, clock and workload in one. A call takes 2 us on the device, 10 in all, and 30 if traced."""

    name, device, method = "fake", "cuda:0", "made up"

    def __init__(self, refuses_after=None):
        self.now, self.is_traced, self.log, self.refuses_after = 0.0, False, [], refuses_after

    def synchronize(self):
        pass

    def setup(self, backend):
        pass

    def run(self):
        self.log.append("traced" if self.is_traced else "call")
        self.now += 30e-6 if self.is_traced else 10e-6
        return len(self.log)

    def metrics(self, output):
        return {"checked": self.log[output - 1]}

    def flush_cache(self):
        self.log.append("flush")
        self.now += 1e-3

    @contextmanager
    def device_timer(self):
        self.is_traced = True
        yield self
        self.is_traced = False

    def time(self, call):
        if self.log.count("traced") == self.refuses_after:
            raise Skip("no stamps")
        call()
        return 2e-6

    def trial(self, **keys):
        return run_trial(lambda: self, self, 0.003, 0.01, clock=lambda: self.now, **keys)


def test_device_time_is_stored_beside_a_wall_time_taken_with_tracing_off():
    gpu = Gpu()
    fields = gpu.trial(timer="device")
    assert (fields["timer"], fields["timer_method"], fields["batch"]) == ("device", "made up", 1)
    assert {*fields["samples"], fields["call_seconds"]} == {2e-6}
    assert fields["wall_seconds"] == pytest.approx(10e-6)
    assert fields["metrics"] == {"checked": "traced"} and not gpu.is_traced


@pytest.mark.parametrize(
    ("timer", "idle_share", "stored_timer", "seconds", "stored_share", "has_note"),
    [
        ("device", 0.25, "device", 2e-6, 0.25, False),
        ("kernels", 0.25, "kernels", 1.5e-6, None, False),
        ("kernels", None, "device", 2e-6, None, True),
    ],
)
def test_kernel_time_leaves_out_the_gaps_where_they_are_known(
    timer, idle_share, stored_timer, seconds, stored_share, has_note
):
    gpu = Gpu()
    gpu.idle_share = idle_share
    fields = gpu.trial(timer=timer)
    assert (fields["timer"], bool(fields["timer_note"])) == (stored_timer, has_note)
    assert (fields["samples"][0], fields["call_seconds"]) == pytest.approx((seconds, seconds))
    assert fields["conditions"].get("device_idle_share") == stored_share


def double_speed_timer(calls, backend):
    return ClockTimer(calls, lambda: 2 * backend.now, name="double", method="twice the clock")


def test_a_new_timer_needs_only_its_line_in_the_table(monkeypatch):
    monkeypatch.setitem(TIMERS, "double", f"{__name__}:double_speed_timer")
    fields = Gpu().trial(timer="double")
    assert (fields["timer"], fields["timer_method"]) == ("double", "twice the clock")
    assert (fields["samples"][0], fields["wall_seconds"]) == pytest.approx((20e-6, 10e-6))
    assert fields["batch"] > 1


def test_the_wall_timer_never_traces():
    gpu = Gpu()
    assert gpu.trial()["timer"] == "wall" and "traced" not in gpu.log


@pytest.mark.parametrize("refuses_after", [0, 4])
def test_a_timer_that_gives_up_leaves_only_wall_times_and_says_so(refuses_after):
    fields = Gpu(refuses_after).trial(timer="device")
    assert (fields["timer"], fields["timer_note"]) == (
        "wall",
        "wall time stands in for device time: no stamps",
    )
    assert fields["samples"] == pytest.approx([10e-6] * len(fields["samples"]))


def test_the_cache_is_flushed_before_every_call_and_outside_its_time():
    gpu = Gpu()
    fields = gpu.trial(cache="flushed")
    assert "call call" not in " ".join(gpu.log)
    assert (fields["cache"], fields["batch"], fields["wall_seconds"]) == ("flushed", 1, pytest.approx(10e-6))


def test_a_backend_without_a_flush_stores_that_the_cache_was_warm(monkeypatch):
    monkeypatch.delattr(Gpu, "flush_cache")
    fields = Gpu().trial(cache="flushed")
    assert (fields["cache"], fields["timer_note"]) == (
        "warm",
        "the cache stayed warm: backend fake cannot flush it",
    )


def test_throttling_that_cannot_be_read_is_null_with_a_reason():
    gpu = Gpu()
    gpu.throttling = lambda: 1 / 0
    conditions = gpu.trial()["conditions"]
    assert conditions["throttled"] is None and "ZeroDivisionError" in conditions["throttled_reason"]


@pytest.fixture
def cupti(monkeypatch):
    fake = types.SimpleNamespace(pending=[], enabled=set())
    fake.ActivityKind = types.SimpleNamespace(**{kind: kind for kind in tracing._KINDS})
    fake.activity_enable, fake.activity_disable = fake.enabled.add, fake.enabled.remove
    fake.activity_register_callbacks = lambda _, completed: setattr(fake, "completed", completed)

    def flush(_):
        fake.completed([types.SimpleNamespace(start=start, end=end) for start, end in fake.pending])
        fake.pending.clear()

    fake.activity_flush_all, fake.get_timestamp = flush, time.perf_counter_ns
    monkeypatch.setitem(sys.modules, "cupti", types.SimpleNamespace(cupti=fake))
    return fake


def test_cupti_is_taken_back_from_a_profiler_that_left_it_counting_cycles(cupti):
    with best_timer(None, lambda: None):
        pass
    cupti.completed, cupti.get_timestamp = lambda records: None, lambda: 3 * time.perf_counter_ns()
    with best_timer(None, lambda: None) as timer:
        assert timer.time(lambda: cupti.pending.append((1000, 4000))) == pytest.approx(1e-6, rel=0.02)


def test_cupti_spans_first_start_to_last_end_of_this_call_alone(cupti):
    with best_timer(None, lambda: None) as timer:
        cupti.pending.append((10, 900))  # A cache flush.
        seconds = timer.time(lambda: cupti.pending.extend([(4000, 5000), (1000, 3000), (1500, 2000)]))
        assert (timer.method, seconds, timer.idle_share) == ("CUPTI", 4e-6, 0.25)
        with pytest.raises(Skip, match="no work"):
            timer.time(lambda: None)
        with pytest.raises(Skip, match="could not stamp"):
            timer.time(lambda: cupti.pending.append((0, 0)))
    assert not cupti.enabled


class TwoStreams:
    """Events see `own_s` of each call. A device-wide wait takes `other_s` more."""

    def __init__(self, own_s, other_s):
        self.own_s, self.other_s, self.stream_s, self.host_s, self.pending_s = own_s, other_s, 0.0, 0.0, 0.0

    def call(self):
        self.stream_s += self.own_s
        self.pending_s = self.other_s

    def synchronize(self):
        self.host_s, self.pending_s = self.host_s + self.pending_s, 0.0

    def stall(self, cycles):
        self.stream_s += cycles / 1e9

    def waiter(self):
        return lambda: None

    def record(self):
        return self.stream_s

    def elapsed_s(self, start, end):
        return end - start


def event_time(monkeypatch, gpu):
    monkeypatch.setitem(sys.modules, "cupti", None)
    monkeypatch.setattr(events, "time", types.SimpleNamespace(perf_counter=lambda: gpu.host_s))
    with best_timer(gpu, gpu.synchronize) as timer:
        while not timer.ready:
            timer.time(gpu.call)
        return timer.time(gpu.call), timer.note


def test_without_cupti_events_stand_in_and_say_why(monkeypatch):
    seconds, note = event_time(monkeypatch, TwoStreams(own_s=5e-6, other_s=0))
    assert seconds == pytest.approx(5e-6) and "cupti-python is not installed" in note


@pytest.mark.parametrize(("own_s", "other_s"), [(5e-6, 1e-3), (0, 1e-6)])
def test_events_refuse_work_on_another_stream(monkeypatch, own_s, other_s):
    with pytest.raises(Skip, match="only the current stream"):
        event_time(monkeypatch, TwoStreams(own_s, other_s))


UUIDS = [f"GPU-{n}{n}00{n}{n}{n}{n}-0000-0000-0000-00000000000{n}" for n in (1, 2)]


@pytest.mark.parametrize(
    ("visible", "device", "physical"),
    [("1", "cuda", 1), ("1,0", "cuda:0", 1), ("1,0", "cuda:1", 0), (UUIDS[1], "cuda", 1)],
)
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_the_right_physical_gpu_is_described(monkeypatch, library, visible, device, physical):
    """CUDA renumbers the visible cards, and NVML does not. Only card 1 is throttled."""
    cards = [UUIDS.index(word) if word in UUIDS else int(word) for word in visible.split(",")]
    nvml = types.SimpleNamespace(
        nvmlInit=lambda: None,
        nvmlSystemGetDriverVersion=lambda: "1.0",
        nvmlDeviceGetHandleByUUID=UUIDS.index,
        nvmlDeviceGetIndex=lambda handle: handle,
        nvmlDeviceGetCurrentClocksEventReasons=lambda handle: [0x1, 0x44][handle],
    )
    monkeypatch.setitem(sys.modules, "pynvml", nvml)
    monkeypatch.setitem(sys.modules, library, {"cupy": fake_cupy, "torch": fake_torch}[library](cards))
    monkeypatch.setattr("benchctl.backends.cuda._driver", lambda: fake_driver(cards))
    backend = {"cupy": CupyBackend, "torch": TorchBackend}[library](device)
    facts = backend.describe()
    assert (facts["model"], facts["uuid"], facts["index"]) == (f"card {physical}", UUIDS[physical], physical)
    assert backend.throttling() == [[], ["power cap", "temperature"]][physical]


def test_a_mig_slice_is_described_by_its_card(monkeypatch):
    nvml = types.SimpleNamespace(
        NVMLError_NotFound=KeyError,
        nvmlInit=lambda: None,
        nvmlSystemGetDriverVersion=lambda: "1.0",
        nvmlDeviceGetHandleByUUID={UUIDS[0].replace("GPU", "MIG"): "slice"}.__getitem__,
        nvmlDeviceGetDeviceHandleFromMigDeviceHandle={"slice": 3}.get,
        nvmlDeviceGetIndex=lambda handle: handle,
    )
    monkeypatch.setitem(sys.modules, "pynvml", nvml)
    assert ManagedCard(UUIDS[0]).facts()["index"] == 3


def raw_uuid(card):
    return bytes.fromhex(UUIDS[card][4:].replace("-", ""))


def fake_driver(cards):
    return types.SimpleNamespace(
        cuDeviceGet=lambda device, index: setattr(device._obj, "value", cards[index]),
        cuDeviceGetUuid=lambda uuid, device: setattr(uuid, "raw", raw_uuid(device.value)),
    )


def fake_cupy(cards):
    def properties(index):
        uuid = raw_uuid(cards[index]).partition(b"\0")[0]  # As CuPy cuts it.
        sizes = dict.fromkeys(["major", "minor", "multiProcessorCount", "totalGlobalMem"], 1)
        return {"name": f"card {cards[index]}".encode(), "uuid": uuid, **sizes}

    space = types.SimpleNamespace
    runtime = space(
        getDeviceCount=cards.__len__, getDeviceProperties=properties, runtimeGetVersion=lambda: 13000
    )
    cuda = space(runtime=runtime, Device=lambda index: space(id=index, use=lambda: None, synchronize=None))
    return space(__version__="14", cuda=cuda)


def fake_torch(cards):
    space = types.SimpleNamespace

    def properties(index):
        sizes = dict.fromkeys(["major", "minor", "multi_processor_count", "total_memory"], 1)
        return space(name=f"card {cards[index]}", uuid=UUIDS[cards[index]][4:], **sizes)

    cuda = space(device_count=cards.__len__, get_device_properties=properties)
    cuda.set_device, cuda.current_device = lambda _: None, lambda: 0
    return space(__version__="2", cuda=cuda, version=space(cuda="13.0"), get_num_threads=lambda: 1)
