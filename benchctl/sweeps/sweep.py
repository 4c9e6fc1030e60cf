"""A sweep: Hydra's launcher runs each job, here or elsewhere, into a numbered folder."""

import errno
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from benchctl.common.errors import UsageError
from benchctl.common.observer import Observer
from benchctl.engine.experiment import Outcome, lone_experiment, measure
from benchctl.engine.plan import check_grids
from benchctl.engine.resume import refuse_changes
from benchctl.sides.opening import opened_side
from benchctl.sides.side import Side, SideSpec, side_in_place
from benchctl.spec.catalog import Catalog
from benchctl.spec.grammar import Translated, out_override
from benchctl.spec.hydra_app import App, job_overrides, resolved
from benchctl.spec.overrides import Override
from benchctl.storage import folder as storage
from benchctl.storage.unfinished import complete_jobs, stored_run, stored_sweep
from benchctl.sweeps import launchers
from benchctl.views.units import counted

_STOP_MARK = ".stopped"
_WATCH_INTERVAL_S = 5


@dataclass
class _Task:
    """Hydra's task function. Launchers pickle it, so it holds plain data only."""

    catalog: Catalog
    out: Path
    job_count: int | None
    submitter: launchers.Submitter
    observer: Observer

    def __call__(self, config: DictConfig) -> str | None:
        """The job's error, if the submitter has yet to hear of it. Hydra would show only the first."""
        hydra, overrides = HydraConfig.get(), job_overrides()
        title = f" job {hydra.job.num + 1}" + (f" of {self.job_count}" if self.job_count else "")
        is_here = hydra.launcher._target_.endswith(".BasicLauncher")
        try:
            with launchers.as_submitted(
                self.submitter, hydra.launcher._target_, hydra.job.env_set, self.observer
            ):
                if not (self.out / _STOP_MARK).exists():
                    spec = SideSpec(resolved(config, overrides, self.catalog), overrides)
                    with opened_side(spec, self.catalog, self.observer) as side:
                        self._run(side, self.out / str(hydra.job.num), title)
        except UsageError as error:
            if is_here and isinstance(error, storage.CannotWrite):
                raise _DiskFailure(error) from error
            self.observer.say(message := f"error in{title} ({' '.join(map(str, overrides))}): {error}")
            return None if is_here else message
        return None

    def _run(self, side: Side, folder: Path, title: str) -> None:
        # Always resumed, since a launcher may run a job again at any time.
        measure(
            lone_experiment(side, folder, may_resume=True, title=title), self.observer, outcome := Outcome()
        )
        if outcome.has_failed_fast:
            with storage.writing_to(self.out):
                (self.out / _STOP_MARK).touch()


class _DiskFailure(BaseException):
    """Not an Exception, after which Hydra would go on to the next job."""


def run_sweep(app: App, typed: Translated, is_resumed: bool, observer: Observer, outcome: Outcome) -> Path:
    overrides, out = typed.for_hydra, typed.out
    specs = [SideSpec(app.job_config([*job, *out_override(out)])) for job in app.sweep_jobs(overrides) or ()]
    jobs, job_count = [side_in_place(spec, app.catalog) for spec in specs], len(specs) or None
    if earlier := out if is_resumed and out and stored_sweep(out) else None:
        _refuse_changed_jobs(earlier, jobs)
        if complete_jobs(earlier) == job_count:  # Not worth a wait in a queue.
            overrides = [override for override in overrides if not override.is_of_launcher]
    elif is_resumed and out:
        storage.drop_empty_claim(out)
    launcher = launchers.chosen_launcher(overrides)
    launchers.require_scheduler(launcher)
    # A typing mistake in the last job should not wait for the others to finish.
    check_grids([job for job in jobs if not job.settings.suite.rev])
    with ExitStack() as stack:
        folder = earlier or stack.enter_context(storage.sweep_folder(out, job_count, [*map(str, overrides)]))
        outcome.folder = folder
        with _watched(folder, launcher, job_count, observer), launchers.launcher_errors_explained(launcher):
            _launch(
                app, _Task(app.catalog, folder, job_count, launchers.this_submitter(), observer), overrides
            )
    if not storage.job_folders(folder):
        raise UsageError("no job of the sweep could run")
    return folder


def _refuse_changed_jobs(folder: Path, jobs: Sequence[Side]) -> None:
    """Finished jobs too: the remaining ones must measure the same code as they did."""
    if not jobs:
        raise UsageError(
            f"cannot resume {folder}: its sweeper chooses jobs as it goes; resume each by itself"
        )
    for number, job in enumerate(jobs):
        if not job.settings.suite.rev and (stored := stored_run(folder / str(number))):
            refuse_changes(stored, job)


def _launch(app: App, task: _Task, overrides: Sequence[Override]) -> None:
    # In full, because a job may start in another working directory.
    folders = [*out_override(task.out), Override.of_text("hydra.sweep.dir", str(task.out.absolute()))]
    try:
        with storage.writing_to(task.out):
            (task.out / _STOP_MARK).unlink(missing_ok=True)
        for error in filter(None, app.sweep(task, [*overrides, *folders])):
            task.observer.say(error)
    except _DiskFailure as failure:
        raise UsageError(str(failure)) from failure
    except OSError as error:  # From Hydra's own files.
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise UsageError(f"cannot write to {task.out}: {error.strerror}") from error
    finally:
        for name in ("multirun.yaml", _STOP_MARK):  # The first is Hydra's. Each job's run.json says it all.
            with suppress(OSError):
                (task.out / name).unlink()


@contextmanager
def _watched(folder: Path, launcher: str | None, job_count: int | None, observer: Observer) -> Iterator[None]:
    """Jobs that run elsewhere print elsewhere, so their progress is read from their folders."""
    if not launcher:
        yield
        return
    has_logs = "slurm" in launcher or "submitit" in launcher
    logs = f"; their logs will be in {folder / '.submitit'}" if has_logs else ""
    observer.say(f"Handing {counted(job_count, 'job') if job_count else 'the jobs'} to {launcher}{logs}")
    is_over = threading.Event()
    watcher = threading.Thread(target=_watch, args=[folder, job_count, is_over, observer], daemon=True)
    watcher.start()
    try:
        yield
    except (KeyboardInterrupt, UsageError):
        if "slurm" in launcher and any(folder.glob(".submitit/*/*_submitted.pkl")):
            observer.say("Jobs that Slurm still holds go on; squeue --me lists them, and scancel ends them")
        raise
    finally:
        is_over.set()
        watcher.join()


def _watch(folder: Path, job_count: int | None, is_over: threading.Event, observer: Observer) -> None:
    said = (0, 0)
    while not is_over.wait(_WATCH_INTERVAL_S):
        with suppress(UsageError, OSError):
            if (counts := (len(storage.job_folders(folder)), complete_jobs(folder))) != said:
                started, complete = said = counts
                observer.say(
                    f"{started}{f' of {job_count}' if job_count else ''} jobs started, {complete} complete"
                )
