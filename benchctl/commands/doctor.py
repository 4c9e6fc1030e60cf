"""`doctor`: a plain loop, measured against itself."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchctl.analysis.diagnostics import diagnostics
from benchctl.analysis.noise import Noise, noise_of
from benchctl.analysis.summary import Summary, summarise
from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind, Notice
from benchctl.common.observer import Observer
from benchctl.engine.experiment import measure
from benchctl.engine.sides import opened_sides
from benchctl.formats.folders import read_folder
from benchctl.spec.catalog import Catalog
from benchctl.spec.compose import side_spec
from benchctl.spec.criteria import Timing
from benchctl.spec.experiment import ExperimentSpec, SideOptions
from benchctl.spec.hydra_app import JobConfig
from benchctl.spec.targets import CallableTarget

_LOOP = SideOptions(named_target=CallableTarget("benchctl.worker.calibration.Loop"))
_CONFIG = JobConfig({"suite": {"name": "loop"}, "fail_fast": True})


def noise_here(budget_s: float, observer: Observer) -> tuple[Noise, list[Notice]]:
    side = side_spec(_LOOP, _CONFIG, Catalog([]))
    interleaved = ExperimentSpec(
        title="doctor",
        sides=(replace(side, name="A"), replace(side, name="B")),
        timing=Timing(budget_s=budget_s),
    )
    # Only a trial that runs by itself can tell whether other programs compete for the cores.
    alone = ExperimentSpec(title="doctor", sides=(side,), timing=Timing(rounds=1))
    with TemporaryDirectory(prefix="benchctl-") as scratch:
        folder = _measured(interleaved, Path(scratch, "interleaved"), observer)
        noise = noise_of(*(_ok(summarise(read_folder(folder / name))[0]) for name in "ab"))
        run = read_folder(_measured(alone, Path(scratch, "alone"), observer))
    trends = (Kind.GETTING_FASTER.key, Kind.GETTING_SLOWER.key)  # One trial cannot tell these from noise.
    return noise, [notice for notice in diagnostics(run, summarise(run)) if notice.kind not in trends]


def _measured(spec: ExperimentSpec, out: Path, observer: Observer) -> Path:
    with opened_sides(spec, Catalog([]), observer) as sides:
        return measure(replace(spec, out=out), sides, observer)


def _ok(summary: Summary) -> Summary:
    if summary.status != "ok":
        raise UsageError(f"a plain Python loop cannot be measured here: {summary.reason}")
    return summary
