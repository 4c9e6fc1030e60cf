"""One trial on a fake clock, with fake devices."""

from statistics import median

import numpy as np
import pytest

from benchctl import Skip
from benchctl.common.errors import UsageError
from benchctl.worker.meters.host import host_memory
from support import run_trial


class Machine:
    """A backend and its clock. Time passes only when work is done or waited for."""

    name = device = "cpu"

    def __init__(self):
        self.now_s = self.queued_s = 0.0

    def spend(self, seconds):
        self.now_s += seconds

    def queue(self, seconds):
        self.queued_s += seconds

    def synchronize(self):
        self.now_s, self.queued_s = self.now_s + self.queued_s, 0.0

    def trial(self, warmup_s=0.2, sampling_s=0.2, **methods):
        methods = {"setup": lambda backend: None, "run": lambda: self.spend(0.01), **methods}
        build = type("Work", (), {name: staticmethod(method) for name, method in methods.items()})
        return run_trial(build, self, warmup_s, sampling_s, clock=lambda: self.now_s)


@pytest.fixture
def machine():
    return Machine()


def fail(*_):
    raise KeyError("as planned")


def test_a_slow_start_is_warmed_up_by_time(machine):
    record = machine.trial(run=lambda: machine.spend(0.013 if machine.now_s < 0.15 else 0.010))
    assert record["samples"] == pytest.approx([0.010] * len(record["samples"]))
    assert record["first_call_seconds"] == pytest.approx(0.013)


def test_a_first_call_that_compiles_does_not_use_up_the_warm_up(machine):
    def run():
        machine.spend(5 if machine.now_s == 0 else 0.013 if machine.now_s < 5.15 else 0.010)

    record = machine.trial(run=run)
    assert (record["first_call_seconds"], max(record["samples"])) == pytest.approx((5, 0.010))


def test_a_call_is_timed_until_its_device_is_done_and_without_what_setup_queued(machine):
    machine.device = "cuda:0"
    record = machine.trial(setup=lambda backend: machine.queue(0.1), run=lambda: machine.queue(0.02))
    times = [record["first_call_seconds"], record["call_seconds"], *record["samples"]]
    assert times == pytest.approx([0.02] * len(times))


@pytest.mark.parametrize("call_s", [1e-6, 0.01])
@pytest.mark.parametrize("reset_by", ["spend", "queue"])
def test_reset_comes_before_every_call_and_is_not_timed(machine, call_s, reset_by):
    data, seen = [], []

    def reset():
        data[:] = [3, 1, 2]
        getattr(machine, reset_by)(0.05)

    def run():
        seen.append(data[:])
        data.sort()
        machine.spend(call_s)

    samples = machine.trial(reset=reset, run=run)["samples"]
    assert len(seen) > len(samples) >= 3
    assert seen == [[3, 1, 2]] * len(seen)
    assert samples == pytest.approx([call_s] * len(samples))


def test_short_calls_are_batched_and_reported_per_call(machine):
    record = machine.trial(0.01, 0.01, run=lambda: machine.spend(2e-6))
    assert record["batch"] >= 100
    assert median(record["samples"]) == pytest.approx(2e-6)


def test_rss_is_read_around_every_sample(machine):
    record = machine.trial()
    assert sum(reading["samples"] for reading in record["rss"]) == len(record["samples"])
    assert all(0 < reading["before"] <= reading["peak_after"] for reading in record["rss"])


def test_check_and_metrics_get_the_output_of_a_timed_call_with_its_own_time(machine):
    calls, checked = [], []

    def run():
        calls.append(0.01 + 1e-4 * len(calls))
        machine.spend(calls[-1])
        return calls[-1]

    record = machine.trial(run=run, check=checked.append, metrics=lambda output: {"took": output})
    assert checked == [record["metrics"]["took"]]
    assert checked[0] == pytest.approx(record["call_seconds"]) == pytest.approx(record["samples"][-1])


@pytest.mark.parametrize("failing", ["setup", "reset", "run", "check", "metrics"])
def test_teardown_follows_a_failure_and_does_not_hide_it(machine, failing):
    torn_down = []

    def teardown():
        torn_down.append(True)
        raise OSError("an echo")

    with pytest.raises(KeyError, match="as planned"):
        machine.trial(**{failing: fail}, teardown=teardown)
    assert torn_down == [True]


def test_a_check_that_returns_false_fails(machine):
    for verdict in (False, np.False_):
        with pytest.raises(UsageError, match="check returned False"):
            machine.trial(check=lambda output, verdict=verdict: verdict)


def test_work_that_is_only_promised_is_refused(machine):
    def generator():
        yield

    async def coroutine():
        pass

    for run in (generator, coroutine):
        with pytest.raises(UsageError, match="never be timed"):
            machine.trial(run=run)


def test_metrics_must_be_a_dict(machine):
    with pytest.raises(UsageError, match="must return a dict"):
        machine.trial(metrics=lambda output: 3)


def test_a_device_peak_that_cannot_be_read_is_null_with_a_reason_and_timing_goes_on(machine):
    def no_counter(call):
        raise Skip("no counter here")

    machine.device, machine.peak_extra_bytes = "cuda:0", no_counter
    record = machine.trial()
    assert {name: value for name, value in record["device_memory"].items() if value is not None} == {
        "reason": "no counter here"
    }
    assert median(record["samples"]) == pytest.approx(0.01)


def test_host_memory_that_cannot_be_read_is_null_with_a_reason_and_timing_goes_on(machine, monkeypatch):
    monkeypatch.setattr(host_memory, "_read", fail)
    monkeypatch.setattr(host_memory, "peak_extra_bytes", fail)
    record = machine.trial()
    peak = record["host_memory"]
    assert (peak["peak_extra_bytes"], peak["reason"]) == (None, "KeyError: 'as planned'")
    assert {reading["before"] for reading in record["rss"]} == {None}
    assert median(record["samples"]) == pytest.approx(0.01)
