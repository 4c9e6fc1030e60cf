"""`run`: one side for a fixed number of rounds, or a sweep of such jobs."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from omegaconf import DictConfig

from benchctl.commands.resume import is_unfinished, resume_command, resumed_job, split_off_resume
from benchctl.common import shell
from benchctl.common.errors import UsageError
from benchctl.common.observer import Observer
from benchctl.common.records import Case, Run
from benchctl.engine.experiment import Progress, measure
from benchctl.engine.sides import opened_sides
from benchctl.formats.folders import planned_cases, read_folder
from benchctl.sides import git
from benchctl.spec.catalog import Catalog
from benchctl.spec.compose import RunOptions, run_options, run_spec, side_spec
from benchctl.spec.grammar import out_override
from benchctl.spec.hydra_app import App, hydra_app, job_overrides, resolved
from benchctl.spec.options import ExperimentOptions
from benchctl.spec.side_options import lone_side
from benchctl.spec.suite_axes import short_axes
from benchctl.spec.targets import CallableTarget, inputs_of
from benchctl.storage.folder import refuse_unusable
from benchctl.sweeps.launchers import chosen_launcher, require_extra
from benchctl.sweeps.sweep import run_sweep

# Only the latest results are searched for one to compare with, since a folder may hold thousands.
_MOST_NEIGHBOURS = 10


def job_for(options: ExperimentOptions, catalog: Catalog, observer: Observer) -> RunOptions:
    """Returns what is to run, which for `resume=true` starts from what the folder has stored."""
    side, is_resumed = split_off_resume(lone_side(options, short_axes(options, catalog), observer))
    if side.revision:  # The commit is what is stored, since a branch moves.
        side = replace(side, revision=git.commit_of(git.working_tree(), side.revision))
    job = resumed_job(side, options.multirun, observer) if is_resumed else run_options(side, options.multirun)
    require_extra(chosen_launcher(job.side.overrides))
    return job


def run(job: RunOptions, catalog: Catalog, observer: Observer) -> Path:
    """Whatever stops a run that has begun, this says how to go on."""
    refuse_unusable(job.out, may_hold_results=job.is_resumed)
    progress = Progress()
    try:
        with hydra_app(catalog) as app:
            return (run_sweep if job.is_sweep else _run_once)(app, job, observer, progress)
    except (KeyboardInterrupt, UsageError) as stop:
        target = job.side.named_target
        is_copy = any(isinstance(t, CallableTarget) and t.is_handed_over for t in (target, inputs_of(target)))
        if is_copy or not (progress.folder and is_unfinished(progress.folder)):
            raise
        hint = f"To finish: {resume_command(progress.folder, catalog)}"
        if isinstance(stop, UsageError):
            raise UsageError(f"{stop}\n  The finished trials are kept. {hint}") from stop
        observer.say(hint)
        raise


def _run_once(app: App, job: RunOptions, observer: Observer, progress: Progress) -> Path:
    def task(config: DictConfig) -> Path:
        side = side_spec(replace(job.side, overrides=job_overrides()), resolved(config), app.catalog)
        spec = run_spec(side, job.out, job.is_resumed)
        with opened_sides(spec, app.catalog, observer) as sides:
            return measure(spec, sides, observer, progress)

    return Path(app.run(task, [*job.side.overrides, *out_override(job.out)]))


def refuse_if_nothing_ran(run: Run) -> None:
    """A failed trial is a result, but a run of nothing but skips is none, nor is a job that did not start."""
    statuses = {trial.status for trial in run.trials}
    if statuses == {"skipped"}:
        raise UsageError(f"nothing can run here: {run.trials[0].reason}")
    if not run.complete and "failed" not in statuses:
        raise UsageError("some jobs of the sweep could not run; their errors are above")


def next_command(folder: Path, run: Run) -> str:
    """Suggests a comparison with the latest neighbouring result that shares a case, if there is one."""
    planned = set(planned_cases(folder))
    with suppress(OSError):  # A neighbour may vanish, or be closed to this user.
        neighbours = [path for path in folder.parent.glob("*") if path.name != folder.name and path.is_dir()]
        neighbours.sort(key=lambda path: path.stat().st_mtime, reverse=True)
        for other in neighbours[:_MOST_NEIGHBOURS]:
            # The manifests are quick to read, but know nothing of swept run keys or of what really ran.
            with suppress(UsageError):
                if planned & {*planned_cases(other)} and _measured(run) & _measured(read_folder(other)):
                    return shell.join(["benchctl", "compare", str(other), str(folder)])
    return shell.join(["benchctl", "show", str(folder)])


def _measured(run: Run) -> set[Case]:
    return {trial.case for trial in run.trials if trial.status == "ok"}
