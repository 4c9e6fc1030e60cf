"""The source for programs that time themselves. A call is one brief run of one of their benchmarks."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from benchctl.common.errors import UsageError
from benchctl.common.protocol import Begin, Finished, Load
from benchctl.worker.harnesses import Harness, Program, Reading, criterion, go, google
from benchctl.worker.median import median
from benchctl.worker.sources import Benchmark

if TYPE_CHECKING:
    from benchctl.worker.sources import Benchmarks, Measure, Serve

_HARNESSES: dict[str, Harness] = {"go": go, "google": google, "criterion": criterion}
_PIECE_BYTES, _OVERLAP_BYTES = 1 << 16, 100


def find(load: Load, serve: Serve) -> None:
    assert load.target
    serve(_as_listed(load, ()) if load.listing else _in_folders(load, load.target["paths"]))


def of_program(load: Load, argv: list[str], harness: str | None, axis: str) -> Benchmarks:
    """Returns nothing unless a harness is named, or is found in the program."""
    if load.listing:
        return _as_listed(load, [axis])
    if not (name := harness or _harness_in(argv[0])):
        return {}
    if not (benchmarks := _benchmarks_of(name, Program(argv), [axis])):
        raise UsageError(
            f"{shlex.join(argv)} lists no benchmark of {_HARNESSES[name].TITLE}; check its own filter, "
            "or add --harness none to time it as a whole"
        )
    return benchmarks


def _harness_in(program: str) -> str | None:
    """The file is read in pieces, since the worker's peak of memory is the floor of a program's."""
    with suppress(OSError), open(shutil.which(program) or program, "rb") as file:
        if (text := file.read(2)) == b"#!":  # A script may mention a harness without being its program.
            return None
        while piece := file.read(_PIECE_BYTES):
            text = text[-_OVERLAP_BYTES:] + piece
            for name, harness in _HARNESSES.items():
                if any(mark in text for mark in harness.MARKS):
                    return name
    return None


def _in_folders(load: Load, paths: Sequence[str]) -> Benchmarks:
    os.makedirs(load.shared_folder, exist_ok=True)
    benchmarks: Benchmarks = {}
    for name, harness in _HARNESSES.items():
        for program in (p for path in paths for p in harness.build(path, load.shared_folder)):
            own = _benchmarks_of(name, program, ())
            if twice := sorted(own.keys() & benchmarks.keys()):
                raise UsageError(f"two programs have a benchmark {twice[0]}; name one of them with --cmd")
            benchmarks |= own
    if not benchmarks:
        raise UsageError(f"there is no benchmark of Go's or of criterion's in {', '.join(paths)}")
    return benchmarks


def _benchmarks_of(harness: str, program: Program, axes: Sequence[str]) -> Benchmarks:
    pace = "brief" if _HARNESSES[harness].can_be_brief(program) else "whole seconds"
    return {
        program.prefix + name: _benchmark((harness, pace, name, program.folder, *program.argv), axes)
        for name in _HARNESSES[harness].names(program)
    }


def _as_listed(load: Load, axes: Sequence[str]) -> Benchmarks:
    """The listing says all that a later worker needs, so that it neither builds nor lists."""
    return {name: _benchmark(entry["origin"], axes) for name, entry in (load.listing or {}).items()}


def _benchmark(origin: tuple[str, ...], axes: Sequence[str]) -> Benchmark:
    return Benchmark(partial(_run, origin), [], axes=axes, origin=origin)


def _run(origin: tuple[str, ...], begin: Begin, measure: Measure) -> Finished:
    """A run that takes seconds has had its own warm-up, and is a trial's only one."""
    harness, pace, name, folder, *argv = origin
    workload = _Workload(_HARNESSES[harness], Program(argv, folder), name, pace == "brief")
    finished = measure(lambda: workload, reported_by=_HARNESSES[harness].TITLE, calls_once=pace != "brief")
    readings = workload.readings[-len(finished.fields["samples"]) :]  # The earlier ones were the warm-up.
    finished.fields["batch"] = max(int(median([reading.iterations for reading in readings])), 1)
    finished.fields["metrics"] = _medians(readings)
    return finished


def _medians(readings: Sequence[Reading]) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for name, value in (item for reading in readings for item in reading.metrics.items()):
        values.setdefault(name, []).append(value)
    return {name: median(own) for name, own in values.items()}


class _Workload:
    def __init__(self, harness: Harness, program: Program, name: str, is_brief: bool) -> None:
        self._measure = partial(harness.measure, program, name, is_brief)
        self.readings: list[Reading] = []

    def setup(self, backend: object) -> None:
        pass

    def run(self) -> float:
        self.readings.append(self._measure())
        return self.readings[-1].seconds
