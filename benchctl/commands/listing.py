"""`list FILE.py|FOLDER`: the names of the benchmarks there."""

from collections.abc import Sequence

from benchctl.config.app import App
from benchctl.config.shorthand import Word, spelled_out
from benchctl.engine.plan import make_plans
from benchctl.engine.pool import worker_pool
from benchctl.observer import Observer
from benchctl.records import NAME_AXIS
from benchctl.sides.side import SideSpec, side_in_place


def benchmark_names(app: App, words: Sequence[Word], observer: Observer) -> list[str]:
    side = side_in_place(SideSpec(app.job_config(spelled_out(words, {}, observer))), app.catalog)
    with worker_pool() as pool:
        return [case.params[NAME_AXIS] for case in make_plans([side], pool)[0].cases]
