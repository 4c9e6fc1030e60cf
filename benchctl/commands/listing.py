"""`list FILE.py|FOLDER`: the names of the benchmarks there."""

from benchctl.common.notices import Kind
from benchctl.common.observer import Observer
from benchctl.common.records import NAME_AXIS
from benchctl.engine.launch.pool import worker_pool
from benchctl.engine.planning import make_plans
from benchctl.engine.sides import opened_sides
from benchctl.sides.side import interpreters_of
from benchctl.spec.catalog import Catalog
from benchctl.spec.checking import checked_side
from benchctl.spec.experiment import ExperimentSpec
from benchctl.spec.options import ExperimentOptions
from benchctl.spec.side_options import lone_side


def benchmark_names(options: ExperimentOptions, catalog: Catalog, observer: Observer) -> list[str]:
    """No key changes the names, so this spares Hydra's composing, which takes as long as a collection."""
    side = checked_side(lone_side(options, (), observer), {}, catalog)
    spec = ExperimentSpec(title=side.suite.name, sides=(side,))
    with opened_sides(spec, catalog, observer) as sides, worker_pool() as pool:
        (plan,) = make_plans(spec, sides, pool)
    observer.say(interpreters_of([plan.side]))
    unread = (Kind.FILE_UNREAD(file=plan.name_of(case), reason=why) for case, why in plan.broken.items())
    for notice in dict.fromkeys([*plan.notices, *unread]):
        observer.warn(notice)
    return [case.params.get(NAME_AXIS, case.name) for case in plan.cases if case not in plan.broken]
