"""Asks a target's sources for their benchmarks, and answers the engine's requests about them."""

from __future__ import annotations

import os

from benchctl.common.errors import UsageError, unknown
from benchctl.common.protocol import CheckedPoints, Harness
from benchctl.worker.failures import failure_of
from benchctl.worker.loading import resolve
from benchctl.worker.sources import SOURCES, UNNAMED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from benchctl.common.protocol import Begin, CheckPoints, Finished, Load
    from benchctl.worker.sources import Benchmarks, Measure, Source

_NAME_AXIS = "benchmark"


def discover(load: Load, serve: Callable[[Discovered], None]) -> None:
    """Calls `serve` with the benchmarks of all sources, while each of them is still on the stack."""
    assert load.target
    kind = load.target["kind"]

    def ask(sources: list[str], benchmarks: Benchmarks) -> None:
        if sources:
            source: Source = resolve(sources[0])
            source(load, lambda more: ask(sources[1:], benchmarks | more))
            return
        if kind == "paths" and load.listing is None:
            from benchctl.worker.sources.paths import refuse_unused_paths

            refuse_unused_paths(load, benchmarks)
        serve(Discovered(benchmarks, load))

    ask(SOURCES[kind], {})


class Discovered:
    """The benchmarks of one target. Where they have names, the name is an axis of the grid."""

    def __init__(self, benchmarks: Benchmarks, load: Load) -> None:
        self._benchmarks, self._load = benchmarks, load
        self.unmatched: list[str] = []
        if load.listing is not None:
            from benchctl.worker.identity import recognise

            self._benchmarks, self.unmatched = recognise(benchmarks, load.listing)
        self._load_errors = {name: b.load_error for name, b in benchmarks.items() if b.load_error}

    def harness(self) -> Harness:
        return Harness(
            files={
                name: list(dict.fromkeys(map(os.path.realpath, benchmark.harness)))
                for name, benchmark in self._benchmarks.items()
            },
            failures={name: failure_of(error).reason for name, error in self._load_errors.items()},
        )

    def check(self, request: CheckPoints) -> CheckedPoints:
        if unnamed := self._benchmarks.get(UNNAMED):
            if unnamed.check:
                return unnamed.check(request)
            return CheckedPoints(points=request.points, convert=False)
        from benchctl.worker.identity import listing_of
        from benchctl.worker.sources.paths import claims_of

        axes = dict.fromkeys([_NAME_AXIS, *(axis for b in self._benchmarks.values() for axis in b.axes)])
        for point in request.points:
            for axis in point:
                if axis not in axes:
                    raise unknown("argument of these benchmarks", axis, axes)
        points = [
            {_NAME_AXIS: name, **{axis: value for axis, value in point.items() if axis in benchmark.axes}}
            for name, benchmark in self._benchmarks.items()
            for point in request.points
            if point.get(_NAME_AXIS, name) == name
        ]
        return CheckedPoints(
            points=points,
            convert=False,
            needing_own_process=[name for name, b in self._benchmarks.items() if b.needs_own_process],
            broken=[(name, failure_of(error).reason) for name, error in self._load_errors.items()],
            listing=listing_of(self._benchmarks),
            notices=[(notice.kind, notice.message) for notice in claims_of(self._load).notices],
        )

    def shares_fixtures(self, begin: Begin) -> bool:
        benchmark = self._benchmarks.get(str(begin.point.get(_NAME_AXIS)))
        return bool(benchmark and benchmark.scopes)

    def run(self, begin: Begin, measure: Measure) -> Finished:
        name = UNNAMED if UNNAMED in self._benchmarks else begin.point.pop(_NAME_AXIS)
        if name in self._benchmarks:
            finished = self._benchmarks[name].run(begin, measure)
            if self._load.has_listing_seed:
                from benchctl.common.notices import Kind  # It imports dataclasses, which is slow.

                notice = Kind.PARAMETER_VARIES() if name in self.unmatched else Kind.HASH_SEED_FIXED()
                finished.fields.setdefault("notices", []).append(
                    {"kind": notice.kind, "message": notice.message}
                )
            return finished
        if self._load_errors:
            # Another side has this benchmark, so here it is probably in a file that could not be loaded.
            file = max(self._load_errors, key=lambda file: os.path.basename(file).removesuffix(".py") in name)
            raise self._load_errors[file]
        raise UsageError(f"this process did not find {name}; its name may differ from run to run")
