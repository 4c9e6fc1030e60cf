"""One run, from a resolved config to a finished folder. A sweep has one for each of its jobs."""

import secrets
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from benchctl.cli.app import resolved
from benchctl.cli.catalog import Catalog
from benchctl.cli.overrides import key_of
from benchctl.cli.recording import Recording
from benchctl.errors import UsageError
from benchctl.plugins import load_format
from benchctl.records import Run
from benchctl.running.coordinator import run_trials
from benchctl.running.plan import Plan, make_plan
from benchctl.running.settings import Settings, parse_settings
from benchctl.running.workers import guarded_crew
from benchctl.storage import environment
from benchctl.views.progress import RunProgress, say, warn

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
            with (
                Recording(out, run, document) as recording,
                RunProgress(settings.suite.name + title, plan.cases, settings.repeats) as progress,
                closing(run_trials(settings, plan, crew, seed)) as trials,
            ):
                for trial in trials:
                    recording.append(trial)
                    progress.record(trial)
                self.stopped = recording.has_failure and settings.fail_fast
                if not self.stopped:
                    recording.complete(crew)
        return recording.folder


def _start_up_advice(settings: Settings, plan: Plan) -> list[str]:
    start_up_s = max(plan.start_s) * len(plan.cases) * settings.repeats
    if settings.isolation == "round" or len(plan.cases) == 1 or start_up_s < _TOLERABLE_START_UP_S:
        return []
    return [f"a new process for each trial will add about {start_up_s:.0f} s; isolation=round starts fewer"]
