"""One run, from a resolved config to a finished folder. A sweep has one for each of its jobs."""

import secrets
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from benchctl.cli.app import resolved
from benchctl.cli.catalog import Catalog
from benchctl.cli.overrides import key_of
from benchctl.errors import UsageError, describe
from benchctl.formats.folders import read_folder
from benchctl.plugins import load_format
from benchctl.records import Run
from benchctl.running.ceilings import gives_rates, with_ceilings
from benchctl.running.coordinator import run_trials
from benchctl.running.plan import Plan, make_plan, place_of
from benchctl.running.settings import Settings, parse_settings
from benchctl.running.workers import guarded_crew
from benchctl.storage import environment
from benchctl.storage.folder import RunWriter, write_whole
from benchctl.views.progress import RunProgress, say, warn
from benchctl.workload import Format

_TOLERABLE_START_UP_S = 30


@dataclass
class Job:
    """Hydra's task function. Launchers pickle it, so it holds plain data only."""

    catalog: Catalog
    out: Path | None
    is_sweep: bool = False
    job_count: int | None = None
    stopped: bool = False

    def __call__(self, config: DictConfig) -> Path | None:
        hydra = HydraConfig.get()
        overrides = [text for text in hydra.overrides.task if key_of(text) != "out"]
        if not self.is_sweep:
            return self._run(resolved(config, overrides, self.catalog), overrides, self.out, "")
        if self.stopped:
            return None
        assert self.out
        number = hydra.job.num
        title = f" job {number + 1}" + (f" of {self.job_count}" if self.job_count else "")
        try:
            self._run(resolved(config, overrides, self.catalog), overrides, self.out / str(number), title)
        except UsageError as error:  # Hydra would keep it until the end, and show only the first.
            say(f"error in{title} ({' '.join(overrides)}): {error}")
        return None

    def _run(self, config: dict[str, Any], overrides: Sequence[str], out: Path | None, title: str) -> Path:
        settings, paths = parse_settings(config), self.catalog.import_paths
        document = load_format(settings.suite.document, paths) if settings.suite.document else None
        seed = secrets.randbelow(2**32) if settings.seed is None else settings.seed
        with guarded_crew(paths) as crew:
            plan = make_plan(settings, crew)
            for message in (*plan.warnings, *_start_up_advice(settings, plan)):
                warn(message)
            facts = environment.capture(plan.devices)
            run = Run(
                trials=(), cases=plan.cases, config=config, overrides=overrides, environment=facts, seed=seed
            )
            writer, failed = RunWriter(out, run), False
            rated_places: set[tuple[str, str]] = set()
            try:
                with (
                    RunProgress(settings.suite.name + title, plan.cases, settings.repeats) as progress,
                    closing(run_trials(settings, plan, crew, seed)) as trials,
                ):
                    for trial in trials:
                        writer.append(trial)
                        progress.record(trial)
                        failed |= trial.status == "failed"
                        rated_places.update([place_of(trial.case)] if gives_rates(trial) else ())
                self.stopped = failed and settings.fail_fast
                if not self.stopped:
                    writer.mark_complete(environment=with_ceilings(facts, rated_places, crew))
            except KeyboardInterrupt:
                say(f"The finished trials are in {writer.folder}")
                raise
            finally:
                if document:
                    _write_document(document, writer.folder)
        return writer.folder


def _start_up_advice(settings: Settings, plan: Plan) -> list[str]:
    start_up_s = max(plan.start_s) * len(plan.cases) * settings.repeats
    if settings.isolation == "round" or len(plan.cases) == 1 or start_up_s < _TOLERABLE_START_UP_S:
        return []
    return [f"a new process for each trial will add about {start_up_s:.0f} s; isolation=round starts fewer"]


def _write_document(document: Format, folder: Path) -> None:
    """The document is derived from the journal, so a fault in it must not cost the run."""
    try:
        run = read_folder(folder)
        if good := [trial for trial in run.trials if trial.status == "ok"]:
            write_whole(folder / document.file_name, document.write(replace(run, trials=good)))
    except Exception as error:
        warn(f"the suite's document was not written: {describe(error)}")
