"""The source for programs that time themselves. A call is one brief run of one of their benchmarks."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from benchctl.common.errors import UsageError
from benchctl.common.protocol import Begin, Finished, Load, Ready
from benchctl.worker.harnesses import Program, Reading
from benchctl.worker.harnesses.known import HARNESSES, harness_in
from benchctl.worker.median import median
from benchctl.worker.sources import Benchmark
from benchctl.worker.sources.bare import BareWorkload

if TYPE_CHECKING:
    from benchctl.worker.sources import Benchmarks, Measure, Serve

# A trial reports its waits for a core unless they are unknown for more than this share of its runs.
_MOST_UNKNOWN_SHARE = 0.2
# A program that computes for less of its life may be waiting for a disk or a server, which jobs would share.
_LEAST_COMPUTING_SHARE = 0.7


def find(load: Load, serve: Serve) -> None:
    assert load.target
    serve(_as_listed(load, ()) if load.listing else _in_folders(load, load.target["paths"]))


def of_program(load: Load, argv: list[str], harness: str | None, axis: str) -> Benchmarks:
    """Returns nothing unless a harness is named, or is found in the program."""
    if load.listing:
        return _as_listed(load, [axis])
    if not (name := harness or harness_in(argv[0])):
        return {}
    if not (benchmarks := _benchmarks_of(name, Program(argv), [axis])):
        raise UsageError(
            f"{shlex.join(argv)} lists no benchmark of {HARNESSES[name].TITLE}; check its own filter, "
            "or add --harness none to time it as a whole"
        )
    return benchmarks


def _in_folders(load: Load, paths: Sequence[str]) -> Benchmarks:
    os.makedirs(load.shared_folder, exist_ok=True)
    benchmarks: Benchmarks = {}
    for name, harness in HARNESSES.items():
        for program in (p for path in paths for p in harness.build(path, load.shared_folder)):
            own = _benchmarks_of(name, program, ())
            if twice := sorted(own.keys() & benchmarks.keys()):
                raise UsageError(f"two programs have a benchmark {twice[0]}; name one of them with --cmd")
            benchmarks |= own
    if not benchmarks:
        raise UsageError(f"there is no benchmark of Go's or of criterion's in {', '.join(paths)}")
    return benchmarks


def _benchmarks_of(harness: str, program: Program, axes: Sequence[str]) -> Benchmarks:
    pace = "brief" if HARNESSES[harness].can_be_brief(program) else "whole seconds"
    return {
        program.prefix + name: _benchmark((harness, pace, name, program.folder, *program.argv), axes)
        for name in HARNESSES[harness].names(program)
    }


def _as_listed(load: Load, axes: Sequence[str]) -> Benchmarks:
    """The listing says all that a later worker needs, so that it neither builds nor lists."""
    return {name: _benchmark(entry["origin"], axes) for name, entry in (load.listing or {}).items()}


def _benchmark(origin: tuple[str, ...], axes: Sequence[str]) -> Benchmark:
    return Benchmark(partial(_run, origin), [], axes=axes, origin=origin)


def _run(origin: tuple[str, ...], begin: Begin, measure: Measure) -> Finished:
    """Makes one trial of brief runs, or of a single run if the harness takes only whole seconds."""
    harness_name, pace, name, folder, *argv = origin
    harness, program, is_brief = HARNESSES[harness_name], Program(argv, folder), pace == "brief"
    readings, waits_s = list[Reading](), list[float | None]()

    def run() -> float:
        readings.append(harness.measure(program, name, is_brief))
        is_sample = len(readings) > 1 or not is_brief
        waits_s.append(
            harness.wait_s(program, name, readings[-1]) if begin.reports_waits and is_sample else None
        )
        return readings[-1].seconds

    begin.warmup_s = 0  # Each run is a process of its own, which the harness warms up.
    finished = measure(
        lambda: BareWorkload(run),
        reported_by=harness.TITLE,
        calls_once=not is_brief,
        amend=lambda ready: _add_needs(ready, readings),
    )
    fields = finished.fields
    sampled, waits_s = readings[-len(fields["samples"]) :], waits_s[-len(fields["samples"]) :]
    fields["batch"] = max(int(median([reading.iterations for reading in sampled])), 1)
    fields["metrics"] = _medians(sampled)
    if waits_s.count(None) <= _MOST_UNKNOWN_SHARE * len(waits_s):
        fields |= {"core_waits": [wait_s or 0 for wait_s in waits_s], "first_call_wait_s": 0}
        fields["conditions"]["waits_are_estimated"] = harness.ESTIMATES_WAITS
    return finished


def _add_needs(ready: Ready, readings: Sequence[Reading]) -> None:
    """Says what the program needs of the machine, which decides whether it may be measured in company."""
    ready.has_threads = False  # The worker's own thread only reads the program's output.
    if runs := [reading.ended for reading in readings if reading.ended.usage]:
        is_computing = any((run.cpu_s or 0) > _LEAST_COMPUTING_SHARE * run.seconds for run in runs)
        ready.program_keeps_to_one_core = is_computing and not any(run.has_threads for run in runs)
        ready.peak_bytes += max(run.peak_bytes for run in runs)


def _medians(readings: Sequence[Reading]) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for name, value in (item for reading in readings for item in reading.metrics.items()):
        values.setdefault(name, []).append(value)
    return {name: median(own) for name, own in values.items()}
