"""`doctor`: a plain loop, measured against itself."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchctl.analysis.diagnostics import diagnostics
from benchctl.analysis.noise import Noise, noise_of
from benchctl.analysis.summary import Summary, summarise
from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind, Notice
from benchctl.common.observer import Observer
from benchctl.engine.experiment import Experiment, lone_experiment, measure
from benchctl.engine.stopping import StoppingRule
from benchctl.formats.folders import read_folder
from benchctl.sides.side import SideSpec, side_in_place
from benchctl.spec.catalog import Catalog

_CONFIG: dict[str, object] = {"suite": {"name": "loop", "_target_": "benchctl.worker.calibration.Loop"}}
_CONFIG |= {"isolation": "trial", "timer": "wall", "cache": "warm", "warmup": 0.2, "sampling": 0.2}
_CONFIG |= {"repeats": 1, "timeout": 60, "fail_fast": True}
_LEAST_PAIRS = 5


def noise_here(budget_s: float, observer: Observer) -> tuple[Noise, list[Notice]]:
    lone, *sides = (side_in_place(SideSpec(_CONFIG, name=name), Catalog([])) for name in ("", "A", "B"))
    with TemporaryDirectory(prefix="benchctl-") as scratch:
        rule = StoppingRule(_LEAST_PAIRS, budget_s)
        folder = measure(Experiment("doctor", sides, rule, Path(scratch, "in turns")), observer)
        noise = noise_of(*(_sound(summarise(read_folder(folder / name))[0]) for name in "ab"))
        # Only a trial that runs by itself can tell whether other programs compete for the cores.
        alone = read_folder(measure(lone_experiment(lone, Path(scratch, "alone")), observer))
    trends = (Kind.GETTING_FASTER.key, Kind.GETTING_SLOWER.key)  # One trial cannot tell these from noise.
    return noise, [notice for notice in diagnostics(alone, summarise(alone)) if notice.kind not in trends]


def _sound(summary: Summary) -> Summary:
    if summary.status != "ok":
        raise UsageError(f"a plain Python loop cannot be measured here: {summary.reason}")
    return summary
