"""Linux's method on the real thing; those of macOS, Windows and sandboxes on fakes."""

import ctypes
import io
import sys
import threading
from types import SimpleNamespace

import psutil
import pytest

from benchctl.worker.meters import host
from benchctl.worker.meters.host import LinuxMemory, MacMemory, PolledMemory
from benchctl.worker.meters.memory import peak_of
from support import QUICK

MB = 1_000_000
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
TOUCH_AND_FREE = """
    class Work:
        def __init__(self, mb): self.mb = mb
        def setup(self, backend): self.input = b"i" * 30_000_000
        def run(self): return len(b"x" * (self.mb * 1_000_000))
"""


class Process:
    """What the system would say of a process whose memory moves as a test says."""

    def __init__(self, keeps_mark=True):
        self.rss, self.mark, self.keeps_mark = 100 * MB, 100 * MB, keeps_mark
        self._readings = threading.Semaphore(0)

    def reading(self):
        rss = self.rss
        if threading.current_thread() is not threading.main_thread():
            self._readings.release()
        return rss

    def memory_info(self):
        return SimpleNamespace(rss=self.reading(), **({"peak_wset": self.mark} if self.keeps_mark else {}))

    def touch_and_free(self, size, for_readings=0):
        self.rss += size
        self.mark = max(self.mark, self.rss)
        self._readings = threading.Semaphore(0)  # Those made before the rise do not count.
        for _ in range(for_readings):
            assert self._readings.acquire(timeout=30)
        self.rss -= size


@pytest.fixture
def process(monkeypatch):
    process = Process()
    monkeypatch.setattr(psutil, "Process", lambda: process)
    return process


@on_linux
def test_a_calls_peak_is_its_own_whatever_ran_before(inline):
    inline.suite(TOUCH_AND_FREE, grid={"mb": [200, 20]}, isolation="round")
    inline.benchctl("run", "suite=demo", "repeats=2", "seed=1", *QUICK)
    sizes = [trial["params"]["mb"] for trial in inline.journal()]
    assert sizes[:2] == sizes[:1:-1], "the seed should give both orders"
    peaks = [trial["host_memory"]["peak_extra_bytes"] / MB for trial in inline.journal()]
    assert peaks == pytest.approx(sizes, abs=3)


@on_linux
def test_blocks_that_malloc_would_reuse_still_count():
    def call():
        return len([b"x" * size for size in [100_000] * 100])

    call(), call()
    assert peak_of(call, LinuxMemory().peak_extra_bytes)["peak_extra_bytes"] / MB == pytest.approx(10, abs=2)


@on_linux
def test_the_process_keeps_its_high_water_mark_across_resets():
    linux = LinuxMemory()
    linux.peak_extra_bytes(lambda: len(b"x" * (50 * MB)))
    linux.peak_extra_bytes(lambda: None)
    rss, peak = linux.read()
    assert peak - rss > 45 * MB


@on_linux
@pytest.mark.parametrize("sandbox", ["forbids the reset", "ignores the reset", "keeps no mark"])
def test_a_sandbox_gets_polling_rather_than_a_stale_mark(process, monkeypatch, sandbox):
    def fake_open(path, *_, **__):
        if path.endswith("clear_refs") and sandbox == "forbids the reset":
            raise PermissionError(path)
        mark = "" if sandbox == "keeps no mark" else f"VmHWM: {process.mark // 1024} kB\n"
        return io.BytesIO(f"{mark}VmRSS: {process.reading() // 1024} kB\n".encode())

    monkeypatch.setattr(host, "open", fake_open, raising=False)
    process.touch_and_free(200 * MB)
    peak = peak_of(lambda: process.touch_and_free(20 * MB, 8), LinuxMemory().peak_extra_bytes)
    assert peak == {"peak_extra_bytes": pytest.approx(20 * MB, abs=2048), "method": "RSS, polled"}


def test_windows_uses_the_peak_working_set_when_a_call_raises_it(process):
    peak = peak_of(lambda: process.touch_and_free(200 * MB), PolledMemory().peak_extra_bytes)
    assert peak == {"peak_extra_bytes": 200 * MB, "method": "rise of the process's peak RSS"}
    assert PolledMemory().read() == (100 * MB, 300 * MB)


@pytest.mark.parametrize("keeps_mark", [True, False])
def test_polling_finds_a_peak_below_an_earlier_one(process, keeps_mark):
    process.keeps_mark = keeps_mark
    process.touch_and_free(200 * MB)
    peak = peak_of(lambda: process.touch_and_free(20 * MB, 8), PolledMemory().peak_extra_bytes)
    assert peak == {"peak_extra_bytes": 20 * MB, "method": "RSS, polled"}


def test_a_call_too_short_to_poll_is_unknown_and_not_zero(process, monkeypatch):
    monkeypatch.setattr("benchctl.common.polling._INTERVAL_S", 60)
    process.touch_and_free(200 * MB)
    peak = peak_of(lambda: process.touch_and_free(20 * MB), PolledMemory().peak_extra_bytes)
    assert peak["peak_extra_bytes"] is None and "too short" in peak["reason"]


def mac_library(process, monkeypatch, can_reset):
    pytest.importorskip("resource")

    def reset(pid):
        process.mark = process.rss
        return 0

    def fill(pid, flavour, usage):
        assert (flavour, ctypes.sizeof(usage)) == (4, 296)  # RUSAGE_INFO_V4, and its struct's size.
        usage[72 // 8], usage[280 // 8] = process.rss, process.mark  # The footprint and its interval's peak.
        return 0

    library = SimpleNamespace(malloc_zone_pressure_relief=lambda *_: 0, proc_pid_rusage=fill)
    if can_reset:
        library.proc_reset_footprint_interval = reset
    monkeypatch.setattr(ctypes, "CDLL", lambda _: library)
    monkeypatch.setattr("resource.getrusage", lambda _: SimpleNamespace(ru_maxrss=process.mark))


@pytest.mark.parametrize(
    ("can_reset", "method"), [(True, "physical footprint, reset"), (False, "RSS, polled")]
)
def test_macos_resets_the_footprints_peak_where_it_can(process, monkeypatch, can_reset, method):
    mac_library(process, monkeypatch, can_reset)
    process.touch_and_free(200 * MB)
    assert MacMemory().read() == (100 * MB, 300 * MB)
    peak = peak_of(
        lambda: process.touch_and_free(20 * MB, 0 if can_reset else 8), MacMemory().peak_extra_bytes
    )
    assert peak == {"peak_extra_bytes": 20 * MB, "method": method}


def test_the_calls_own_error_is_not_taken_for_an_unknown_peak(process):
    with pytest.raises(ZeroDivisionError):
        peak_of(lambda: 1 / 0, PolledMemory().peak_extra_bytes)
