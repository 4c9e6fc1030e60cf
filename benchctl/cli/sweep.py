"""A sweep: Hydra's launcher runs each job, here or elsewhere, into a numbered folder."""

import errno
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from benchctl.cli import launchers
from benchctl.cli.app import App, resolved
from benchctl.cli.catalog import Catalog
from benchctl.cli.job import Job, Request
from benchctl.cli.overrides import Overrides, key_of, literal
from benchctl.cli.resume import complete_jobs, resume_advised
from benchctl.errors import UsageError
from benchctl.running.plan import check_grids
from benchctl.running.resuming import refuse_changes
from benchctl.running.settings import parse_settings
from benchctl.storage import folder as storage
from benchctl.storage.unfinished import stored_run, stored_sweep
from benchctl.views.progress import say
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

    def __call__(self, config: DictConfig) -> str | None:
        """The job's error, if the submitter has yet to hear of it. Hydra would show only the first."""
        hydra = HydraConfig.get()
        overrides = launchers.job_overrides()
        title = f" job {hydra.job.num + 1}" + (f" of {self.job_count}" if self.job_count else "")
        is_here = hydra.launcher._target_.endswith(".BasicLauncher")
        try:
            with launchers.as_submitted(self.submitter, hydra.launcher._target_, hydra.job.env_set):
                if not (self.out / _STOP_MARK).exists():
                    plain = resolved(config, overrides, self.catalog)
                    # Always resumed, since a launcher may run a job again at any time.
                    self._run(Request(plain, overrides, self.out / str(hydra.job.num), True, title))
        except UsageError as error:
            if is_here and isinstance(error, storage.CannotWrite):
                raise _DiskFailure(error) from error
            say(message := f"error in{title} ({' '.join(overrides)}): {error}")
            return None if is_here else message
        return None

    def _run(self, request: Request) -> None:
        job = Job(request, self.catalog)
        job.run()
        if job.has_failed_fast:
            with storage.writing_to(self.out):
                (self.out / _STOP_MARK).touch()


class _DiskFailure(BaseException):
    """Not an Exception, after which Hydra would go on to the next job."""


def run_sweep(app: App, catalog: Catalog, overrides: Overrides, is_resumed: bool) -> Path:
    texts, out = overrides.for_hydra, overrides.out
    configs = [app.job_config([*job, *out_override(out)]) for job in app.sweep_jobs(texts) or ()]
    job_count = len(configs) or None
    earlier = out if is_resumed and out and stored_sweep(out) else None
    if earlier:
        _refuse_changed_jobs(earlier, configs, catalog)
        if complete_jobs(earlier) == job_count:  # Not worth a wait in a queue.
            texts = [t for t in texts if not key_of(t).startswith(("hydra/launcher", "hydra.launcher."))]
    elif is_resumed and out:
        storage.drop_empty_claim(out)
    launcher = launchers.chosen_launcher(texts)
    launchers.require_scheduler(launcher)
    # A typing mistake in the last job should not wait for the others to finish.
    check_grids([parse_settings(config) for config in configs], catalog.import_paths)
    folder = earlier
    with resume_advised(lambda: folder, catalog), ExitStack() as stack:
        folder = earlier or stack.enter_context(storage.sweep_folder(out, job_count, texts))
        with _watched(folder, launcher, job_count), launchers.launcher_errors_explained(launcher):
            _launch(app, _Task(catalog, folder, job_count, launchers.this_submitter()), texts)
    if not storage.job_folders(folder):
        raise UsageError("no job of the sweep could run")
    return folder


def _refuse_changed_jobs(folder: Path, configs: Sequence[Mapping[str, Any]], catalog: Catalog) -> None:
    """Finished jobs too: the remaining ones must measure the same code as they did."""
    if not configs:
        raise UsageError(
            f"cannot resume {folder}: its sweeper chooses jobs as it goes; resume each by itself"
        )
    for number, config in enumerate(configs):
        if stored := stored_run(folder / str(number)):
            refuse_changes(stored, config, catalog.import_paths)


def out_override(out: Path | None) -> list[str]:
    return [f"out={literal(str(out))}"] if out else []


def _launch(app: App, task: _Task, overrides: Sequence[str]) -> None:
    # In full, because a job may start in another working directory.
    folders = [*out_override(task.out), f"hydra.sweep.dir={literal(str(task.out.absolute()))}"]
    try:
        with storage.writing_to(task.out):
            (task.out / _STOP_MARK).unlink(missing_ok=True)
        for error in filter(None, app.sweep(task, [*overrides, *folders])):
            say(error)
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
def _watched(folder: Path, launcher: str | None, job_count: int | None) -> Iterator[None]:
    """Jobs that run elsewhere print elsewhere, so their progress is read from their folders."""
    if not launcher:
        yield
        return
    has_logs = "slurm" in launcher or "submitit" in launcher
    logs = f"; their logs will be in {folder / '.submitit'}" if has_logs else ""
    say(f"Handing {counted(job_count, 'job') if job_count else 'the jobs'} to {launcher}{logs}")
    is_over = threading.Event()
    watcher = threading.Thread(target=_watch, args=[folder, job_count, is_over], daemon=True)
    watcher.start()
    try:
        yield
    except (KeyboardInterrupt, UsageError):
        if "slurm" in launcher and any(folder.glob(".submitit/*/*_submitted.pkl")):
            say("Jobs that Slurm still holds go on; squeue --me lists them, and scancel ends them")
        raise
    finally:
        is_over.set()
        watcher.join()


def _watch(folder: Path, job_count: int | None, is_over: threading.Event) -> None:
    said = (0, 0)
    while not is_over.wait(_WATCH_INTERVAL_S):
        with suppress(UsageError, OSError):
            if (counts := (len(storage.job_folders(folder)), complete_jobs(folder))) != said:
                started, complete = said = counts
                say(f"{started}{f' of {job_count}' if job_count else ''} jobs started, {complete} complete")
