"""`list FILE.py|FOLDER`: the names of the benchmarks there."""

from collections.abc import Sequence

from benchctl.common.observer import Observer
from benchctl.common.records import NAME_AXIS
from benchctl.engine.launch.pool import worker_pool
from benchctl.engine.plan import make_plans
from benchctl.sides.side import SideSpec, side_in_place
from benchctl.spec.hydra_app import App
from benchctl.spec.shorthand import Word, spelled_out


def benchmark_names(app: App, words: Sequence[Word], observer: Observer) -> list[str]:
    side = side_in_place(SideSpec(app.job_config(spelled_out(words, {}, observer))), app.catalog)
    with worker_pool() as pool:
        return [case.params[NAME_AXIS] for case in make_plans([side], pool)[0].cases]
