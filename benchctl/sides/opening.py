"""Makes the sides of an experiment ready to run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from benchctl.common.observer import Observer
from benchctl.sides.cache import scratch_folder
from benchctl.sides.differences import notices_on_differences
from benchctl.sides.side import Side, side_in_place
from benchctl.sides.snapshots import Making, in_snapshots
from benchctl.spec.catalog import Catalog
from benchctl.spec.experiment import ExperimentSpec


@contextmanager
def opened_sides(spec: ExperimentSpec, catalog: Catalog, observer: Observer) -> Iterator[list[Side]]:
    with _opened(spec, catalog, observer) as sides:
        sides[0].known_notices.extend(notices_on_differences(sides))
        for side in sides[1:]:
            if side.origins:
                side.origins.baseline = sides[0].origins
        yield sides


@contextmanager
def _opened(spec: ExperimentSpec, catalog: Catalog, observer: Observer) -> Iterator[list[Side]]:
    # Everything that can be refused at once is, before anything is built.
    specs, making = spec.sides, Making(spec.sides[0].build_command, spec.sides[0].benchmarks_from)
    sides = [side_in_place(side, spec.secrets, catalog) for side in specs]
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
