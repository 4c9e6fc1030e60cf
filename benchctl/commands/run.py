"""`run`: one side for a fixed number of rounds, or a sweep of such jobs."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from omegaconf import DictConfig

from benchctl.commands.resume import is_unfinished, resume_command, resumed_overrides, split_off_resume
from benchctl.common import shell
from benchctl.common.errors import UsageError
from benchctl.common.observer import Observer
from benchctl.common.records import Case, Run
from benchctl.engine.experiment import Outcome, lone_experiment, measure
from benchctl.formats.folders import planned_cases, read_folder
from benchctl.sides import git
from benchctl.sides.opening import opened_side
from benchctl.sides.side import SideSpec
from benchctl.spec.grammar import Translated, out_override, translate
from benchctl.spec.hydra_app import App, job_overrides, resolved
from benchctl.spec.overrides import Override
from benchctl.spec.shorthand import Word, arguments_of, spelled_out, suite_keys
from benchctl.storage.folder import refuse_unusable
from benchctl.sweeps.launchers import chosen_launcher, require_extra
from benchctl.sweeps.sweep import run_sweep


def revision_keys(rev: str | None, build: str | None, benchmarks_from: str | None) -> list[Override]:
    """The commit is what is stored, since a branch moves."""
    commit = rev and git.commit_of(git.working_tree(), rev)
    return suite_keys(rev=commit, build=build, benchmarks_from=benchmarks_from)


def understood(words: Sequence[Word], is_sweep: bool, observer: Observer) -> tuple[Translated, bool]:
    """The overrides for Hydra, and whether they resume a run."""
    overrides, is_resumed = split_off_resume(spelled_out(words, arguments_of(words), observer))
    typed = resumed_overrides(overrides, is_sweep, observer) if is_resumed else translate(overrides, is_sweep)
    require_extra(chosen_launcher(typed.for_hydra))
    return typed, is_resumed


def run(app: App, typed: Translated, is_resumed: bool, observer: Observer) -> Path:
    """Whatever stops a run that has begun, this says how to go on."""
    refuse_unusable(typed.out, may_hold_results=is_resumed)
    outcome = Outcome()
    try:
        return (run_sweep if typed.is_sweep else _run_once)(app, typed, is_resumed, observer, outcome)
    except (KeyboardInterrupt, UsageError) as stop:
        if not (outcome.folder and is_unfinished(outcome.folder)) or app.catalog.pickled:
            raise
        hint = f"To finish: {resume_command(outcome.folder, app.catalog)}"
        if isinstance(stop, UsageError):
            raise UsageError(f"{stop}\n  The finished trials are kept. {hint}") from stop
        observer.say(hint)
        raise


def _run_once(app: App, typed: Translated, is_resumed: bool, observer: Observer, outcome: Outcome) -> Path:
    def task(config: DictConfig) -> Path:
        spec = SideSpec(resolved(config, overrides := job_overrides(), app.catalog), overrides)
        with opened_side(spec, app.catalog, observer) as side:
            return measure(lone_experiment(side, typed.out, is_resumed), observer, outcome)

    return Path(app.run(task, [*typed.for_hydra, *out_override(typed.out)]))


def refuse_fruitless(run: Run) -> None:
    """A failed trial is a result. Nothing measured, or jobs that could not start, are none."""
    statuses = {trial.status for trial in run.trials}
    if statuses == {"skipped"}:
        raise UsageError(f"nothing can run here: {run.trials[0].reason}")
    if not run.complete and "failed" not in statuses:
        raise UsageError("some jobs of the sweep could not run; their errors are above")


def next_command(folder: Path, run: Run) -> str:
    """A comparison with the latest neighbouring result that shares a case, if there is one."""
    planned = set(planned_cases(folder))
    with suppress(OSError):  # A neighbour may vanish, or be closed to us.
        neighbours = [path for path in folder.parent.glob("*") if path.name != folder.name and path.is_dir()]
        for other in sorted(neighbours, key=lambda path: path.stat().st_mtime, reverse=True)[:10]:
            # The manifests are quick to read, but know nothing of swept run keys or of what really ran.
            with suppress(UsageError):
                if planned & {*planned_cases(other)} and _measured(run) & _measured(read_folder(other)):
                    return shell.join(["benchctl", "compare", str(other), str(folder)])
    return shell.join(["benchctl", "show", str(folder)])


def _measured(run: Run) -> set[Case]:
    return {trial.case for trial in run.trials if trial.status == "ok"}
