"""Makes the sides of an experiment ready to run."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from benchctl.common.observer import Observer
from benchctl.sides.cache import scratch_folder
from benchctl.sides.side import Side, SideSpec, side_in_place
from benchctl.sides.snapshots import Making, in_snapshots
from benchctl.spec.catalog import Catalog


@contextmanager
def opened_sides(
    specs: Sequence[SideSpec], catalog: Catalog, making: Making, observer: Observer
) -> Iterator[list[Side]]:
    # Everything that can be refused at once is, before anything is built.
    sides = [side_in_place(spec, catalog) for spec in specs]
    has_revisions = making.build or any(spec.revision for spec in specs)
    if not (has_revisions or any(spec.requirements for spec in specs)):
        yield list(map(_with_own_paths_first, sides))
        return
    with scratch_folder() as scratch:
        sides = in_snapshots(sides, scratch, making, observer) if has_revisions else sides
        for position, side in enumerate(sides):
            if side.spec.requirements:
                side.builder(observer).install(
                    side.spec.requirements, folder := scratch / f"{position}/site-packages"
                )
                sides[position] = replace(side, env=side.env.with_first([str(folder)], [str(folder / "bin")]))
        yield list(map(_with_own_paths_first, sides))


def _with_own_paths_first(side: Side) -> Side:
    """Those that were named for this side alone lead its PYTHONPATH."""
    named = list(filter(None, side.spec.variables.get("PYTHONPATH", "").split(os.pathsep)))
    own = side.env.python_path[: bool(side.spec.requirements) + len(named)]
    return replace(side, env=replace(side.env, first_paths=list(map(os.path.abspath, own))))


@contextmanager
def opened_side(spec: SideSpec, catalog: Catalog, observer: Observer) -> Iterator[Side]:
    """That of a run, whose revision is in its config so that a sweep's jobs and a resumption have it too."""
    suite = spec.settings.suite
    making = Making(suite.build, suite.benchmarks_from)
    with opened_sides([replace(spec, revision=suite.rev)], catalog, making, observer) as [side]:
        yield side
