"""A harness's waits for a core, and what they may decide."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from benchctl.common.protocol import Ready
from benchctl.worker.harnesses import Program, Reading, criterion, go, google
from benchctl.worker.processes import FinishedProgram
from benchctl.worker.sources.self_timed import _add_needs
from support import made_trials, store

PROGRAM = Program(["unused"])


def reading(life_s=0.04, cpu_s=0.014, blocks=1, preemptions=5, pieces_s=(), **metrics):
    """1,000 iterations of 10 us have taken three times that."""
    usage = SimpleNamespace(ru_utime=cpu_s, ru_stime=0, ru_nvcsw=blocks, ru_nivcsw=preemptions, ru_maxrss=1)
    return Reading(30e-6, 1000, metrics, FinishedProgram([], 0, life_s, usage, b"", b""), pieces_s)


def test_google_benchmark_has_waited_unless_it_slept_or_timed_by_hand():
    assert google.wait_s(PROGRAM, "spin", reading(cpu_seconds=10e-6)) == pytest.approx(20e-6)
    assert google.wait_s(PROGRAM, "spin", reading(blocks=9, cpu_seconds=10e-6)) is None
    assert google.wait_s(PROGRAM, "spin/manual_time", reading(cpu_seconds=10e-6)) is None


def test_criterion_has_waited_no_longer_than_it_was_off_the_cores():
    pieces_s = [10e-6] * 7 + [76e-6] * 3
    assert criterion.wait_s(PROGRAM, "", reading(pieces_s=pieces_s)) == pytest.approx(20e-6)
    assert criterion.wait_s(PROGRAM, "", reading(cpu_s=0.025, pieces_s=pieces_s)) == pytest.approx(15e-6)
    assert criterion.wait_s(PROGRAM, "", reading(preemptions=0, pieces_s=pieces_s)) == 0
    assert criterion.wait_s(PROGRAM, "", reading(pieces_s=[30e-6] * 10)) is None


def test_go_keeps_its_waits_where_pieces_would_miss_the_collector():
    assert go.wait_s(PROGRAM, "", reading(allocated_bytes=10_000)) is None


@pytest.mark.parametrize(("cpu_s", "is_admitted"), [(0.039, True), (0.07, False), (0.005, False)])
def test_only_a_program_that_keeps_one_core_busy_joins_the_jobs(cpu_s, is_admitted):
    ready = Ready(call_s=1, batch=1, has_threads=False, computes_alone=False)
    _add_needs(ready, [reading(cpu_s=cpu_s)])
    assert ready.program_keeps_to_one_core == is_admitted


@pytest.mark.parametrize(
    ("is_estimated", "factor", "verdict"),
    [
        (False, 1, "same"),
        (True, 1, "unclear"),
        (True, 1.05, "slower"),
        (False, 0.9, "faster"),
        (True, 0.9, "unclear"),
    ],
)
def test_estimated_waits_can_show_a_slowdown_but_nothing_that_passes_the_gate(
    inline, is_estimated, factor, verdict
):
    for side, own_factor, waits_s in (("a", 1, [1, 2, 3, 2, 1, 3]), ("b", factor, [3, 2, 1, 1, 3, 2])):
        times = [own_factor * (1 + 1e-4 * (n % 2) * (side == "b")) for n in range(6)]
        trials = made_trials(times, fields={"conditions": {"waits_are_estimated": is_estimated}})
        waited = [replace(t, pair=str(t.round), core_wait_seconds=waits_s[t.round]) for t in trials]
        store(inline.path / "ab" / side, waited)
    assert inline.json("compare", "ab")["counts"] == {verdict: 1}


def test_a_slowdown_that_only_the_estimate_of_waits_makes_is_none(inline):
    for side, time_s, wait_s in (("a", 1, 2), ("b", 3, 0)):
        fields = {"conditions": {"waits_are_estimated": True}, "core_wait_seconds": wait_s}
        trials = made_trials([time_s * (1 + 1e-4 * (n % 2)) for n in range(6)], fields=fields)
        store(inline.path / "ab" / side, [replace(trial, pair=str(trial.round)) for trial in trials])
    assert inline.json("compare", "ab")["counts"] == {"same": 1}
