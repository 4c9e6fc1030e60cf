"""A sweep: Hydra's launcher runs each job, here or elsewhere, into a numbered folder."""

import errno
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from benchctl.common.errors import UsageError
from benchctl.common.observer import Observer
from benchctl.engine.experiment import Progress, measure
from benchctl.engine.grid_check import check_grids
from benchctl.engine.resume import refuse_changes
from benchctl.engine.sides import opened_sides
from benchctl.sides.side import Side, side_in_place
from benchctl.spec.catalog import Catalog
from benchctl.spec.compose import RunOptions, run_spec, side_spec
from benchctl.spec.experiment import ExperimentSpec, SideOptions
from benchctl.spec.grammar import out_override
from benchctl.spec.hydra_app import App, job_overrides, resolved
from benchctl.spec.overrides import Override
from benchctl.spec.secrets import Secrets
from benchctl.spec.stored import encode_side
from benchctl.storage import folder as storage
from benchctl.storage.unfinished import complete_jobs, stored_run, stored_sweep
from benchctl.storage.writer import sweep_folder
from benchctl.sweeps import launchers
from benchctl.sweeps.watching import watched

# A job that fails under fail_fast leaves this file, so that the jobs that start after it do nothing.
_STOP_MARK = ".stopped"


@dataclass
class _Task:
    """This is Hydra's task function. Launchers pickle it, so it holds plain data only."""

    side: SideOptions
    catalog: Catalog
    out: Path
    job_count: int | None
    submitter: launchers.Submitter
    observer: Observer

    def __call__(self, config: DictConfig) -> str | None:
        """Returns the job's error, if the submitter has yet to hear of it. Hydra shows only the first."""
        hydra, overrides = HydraConfig.get(), job_overrides()
        title = f" job {hydra.job.num + 1}" + (f" of {self.job_count}" if self.job_count else "")
        is_here = hydra.launcher._target_.endswith(".BasicLauncher")
        try:
            with launchers.as_submitted(
                self.submitter, hydra.launcher._target_, hydra.job.env_set, self.observer
            ):
                if not (self.out / _STOP_MARK).exists():
                    side = side_spec(replace(self.side, overrides=overrides), resolved(config), self.catalog)
                    # A job is always resumed, since a launcher may run it again at any time.
                    spec = run_spec(side, self.out / str(hydra.job.num), may_resume=True)
                    self._run(replace(spec, title=spec.title + title))
        except UsageError as error:
            if is_here and isinstance(error, storage.CannotWrite):
                raise _DiskFailure(error) from error
            message: str = _secrets_of(self.side).hide(
                f"error in{title} ({' '.join(map(str, overrides))}): {error}"
            )
            self.observer.say(message)
            return None if is_here else message
        return None

    def _run(self, spec: ExperimentSpec) -> None:
        with opened_sides(spec, self.catalog, self.observer) as sides:
            measure(spec, sides, self.observer, progress := Progress())
        if progress.has_failed_fast:
            with storage.writing_to(self.out):
                (self.out / _STOP_MARK).touch()


class _DiskFailure(BaseException):
    """This is no Exception, since Hydra would go on to the next job after one of those."""


def run_sweep(app: App, options: RunOptions, observer: Observer, progress: Progress) -> Path:
    overrides, out = list(options.side.overrides), options.out
    jobs = [_job_in_place(app, options, job) for job in app.sweep_jobs(overrides) or ()]
    job_count = len(jobs) or None
    earlier = out if options.is_resumed and out and stored_sweep(out) else None
    if earlier:
        _refuse_changed_jobs(earlier, jobs)
        if complete_jobs(earlier) == job_count:  # A finished sweep is not worth a wait in a queue.
            overrides = [override for override in overrides if not override.is_of_launcher]
    elif options.is_resumed and out:
        storage.drop_empty_claim(out)
    launcher = launchers.chosen_launcher(overrides)
    launchers.require_scheduler(launcher)
    # A typing mistake in the last job should not wait for the others to finish.
    check_grids([job for job in jobs if not job.spec.revision])
    with ExitStack() as stack:
        folder = earlier or stack.enter_context(sweep_folder(out, _manifest(options.side, job_count)))
        progress.folder = folder
        task = _Task(options.side, app.catalog, folder, job_count, launchers.this_submitter(), observer)

        def counts() -> tuple[int, int]:
            return len(storage.job_folders(folder)), complete_jobs(folder)

        with (
            watched(folder, launcher, job_count, counts, observer),
            launchers.launcher_errors_explained(launcher),
        ):
            _launch(app, task, overrides)
    if not storage.job_folders(folder):
        raise UsageError("no job of the sweep could run")
    return folder


def _job_in_place(app: App, options: RunOptions, overrides: Sequence[Override]) -> Side:
    config = app.job_config([*overrides, *out_override(options.out)])
    side = side_spec(replace(options.side, overrides=tuple(overrides)), config, app.catalog)
    return side_in_place(side, run_spec(side, options.out, options.is_resumed).secrets, app.catalog)


def _manifest(side: SideOptions, job_count: int | None) -> dict[str, object]:
    secrets = _secrets_of(side)
    overrides = secrets.hide([str(override) for override in side.overrides])
    return {"jobs": job_count, "overrides": overrides, "side": encode_side(side, secrets)}


def _secrets_of(side: SideOptions) -> Secrets:
    side.add_secrets_to(secrets := Secrets())
    return secrets


def _refuse_changed_jobs(folder: Path, jobs: Sequence[Side]) -> None:
    """Finished jobs are checked too, since the remaining ones must measure the same code as they did."""
    if not jobs:
        raise UsageError(
            f"cannot resume {folder}: its sweeper chooses jobs as it goes; resume each by itself"
        )
    for number, job in enumerate(jobs):
        if not job.spec.revision and (stored := stored_run(folder / str(number))):
            refuse_changes(stored, job)


def _launch(app: App, task: _Task, overrides: Sequence[Override]) -> None:
    # The folder is named in full, because a job may start in another working directory.
    folders = [*out_override(task.out), Override.of_text("hydra.sweep.dir", str(task.out.absolute()))]
    try:
        with storage.writing_to(task.out):
            (task.out / _STOP_MARK).unlink(missing_ok=True)
        with launchers.tidied(task.out):
            for error in filter(None, app.sweep(task, [*overrides, *folders])):
                task.observer.say(error)
    except _DiskFailure as failure:
        raise UsageError(str(failure)) from failure
    except OSError as error:  # Hydra writes files of its own.
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise UsageError(f"cannot write to {task.out}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            (task.out / _STOP_MARK).unlink()
