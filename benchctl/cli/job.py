"""One run, from a resolved config to a finished folder. A sweep has one for each of its jobs."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchctl.analysis.circumstances import differences_within
from benchctl.cli.catalog import Catalog
from benchctl.cli.recording import Recording, write_document
from benchctl.plugins import load_format
from benchctl.records import Run
from benchctl.running import sources
from benchctl.running.coordinator import run_trials
from benchctl.running.locks import device_locks
from benchctl.running.plan import Plan, make_plan
from benchctl.running.resuming import Finished, refuse_changes, stored_plan, tally
from benchctl.running.settings import Settings, parse_settings
from benchctl.running.workers import Crew, guarded_crew
from benchctl.storage import environment
from benchctl.storage import folder as storage
from benchctl.storage.unfinished import StoredRun, finished_trials, mend_journal, stored_run
from benchctl.views.progress import RunProgress, say, warn
from benchctl.views.units import counted

_TOLERABLE_START_UP_S = 30


@dataclass(frozen=True)
class Request:
    config: Mapping[str, Any]
    overrides: Sequence[str]
    out: Path | None
    may_resume: bool
    title: str = ""


class Job:
    def __init__(self, request: Request, catalog: Catalog) -> None:
        self._request, self._paths = request, catalog.import_paths
        self._settings = settings = parse_settings(request.config)
        self._title = settings.suite.name + request.title
        self._document = (
            load_format(settings.suite.document, self._paths) if settings.suite.document else None
        )
        self.folder: Path | None = None
        """Set once it holds this run."""
        self.has_failed_fast = False

    def run(self) -> Path:
        stored, finished = self._earlier()
        if stored and self._is_done(stored, finished):
            return self._conclude_again(stored)
        if not stored:
            self._refuse_foreign_document()
        with guarded_crew(self._paths) as crew:
            plan = make_plan(self._settings, crew)
            # What cannot be resumed here is refused before the wait for a device.
            wanted = stored_plan(stored, finished, plan, self._settings.repeats) if stored else plan
            for message in (*plan.warnings, *([] if stored else _start_up_advice(self._settings, plan))):
                warn(message)
            with device_locks(wanted.devices, self._title, say):
                folder = self._request.out or storage.next_unused()
                with storage.sole_writer(folder, say):
                    self._measure(folder, plan, crew)
        return folder

    def _earlier(self) -> tuple[StoredRun | None, Finished]:
        request = self._request
        if not (request.may_resume and request.out and (stored := stored_run(request.out))):
            return None, Finished()
        refuse_changes(stored, request.config, self._paths)
        return stored, tally(finished_trials(stored))

    def _is_done(self, stored: StoredRun, finished: Finished) -> bool:
        return stored.complete and not any(
            finished.trials_left(stored.cases, self._settings.repeats).values()
        )

    def _conclude_again(self, stored: StoredRun) -> Path:
        """A kill may have come between the last manifest and the document."""
        say(f"{stored.folder} is already complete")
        self.folder = stored.folder
        with storage.sole_writer(stored.folder, say):
            storage.drop_drafts(stored.folder)
            write_document(stored.folder, self._document)
        return stored.folder

    def _refuse_foreign_document(self) -> None:
        if (out := self._request.out) and self._document:
            if self._request.may_resume and (out / storage.JOURNAL).exists():
                return
            storage.refuse_results_in(out, self._document.file_name)

    def _measure(self, folder: Path, plan: Plan, crew: Crew) -> None:
        settings = self._settings
        stored, finished = self._earlier()  # Afresh: another run may have added to it while this one waited.
        if stored and self._is_done(stored, finished):
            self.folder = folder
            return
        if stored:
            plan = stored_plan(stored, finished, plan, settings.repeats)
        left = finished.trials_left(plan.cases, settings.repeats)
        if stored:
            say(f"Resuming {folder}: {counted(finished.count, 'trial')} done, {sum(left.values())} to go")
        recording = self._resumed(stored, finished, plan) if stored else self._begun(folder, plan)
        self.folder = folder
        with (
            recording,
            RunProgress(self._title, left, finished.count) as progress,
            closing(run_trials(settings, plan, crew, recording.seed, finished)) as trials,
        ):
            for trial in trials:
                recording.append(trial)
                progress.record(trial)
            self.has_failed_fast = recording.has_failure and settings.fail_fast
            if not self.has_failed_fast:
                recording.complete(crew)

    def _begun(self, folder: Path, plan: Plan) -> Recording:
        request, settings = self._request, self._settings
        if request.may_resume:
            storage.drop_empty_claim(folder)
        run = Run(
            trials=(),
            cases=plan.cases,
            config=request.config,
            overrides=request.overrides,
            environment=environment.capture(plan.devices),
            seed=secrets.randbelow(2**32) if settings.seed is None else settings.seed,
        )
        digests = sources.digests(settings.suite.target, plan.module_files, self._paths)
        return Recording(folder, run, self._document, sources=digests)

    def _resumed(self, stored: StoredRun, finished: Finished, plan: Plan) -> Recording:
        here = environment.capture(plan.devices)
        if finished.count and (differing := differences_within([stored.environment, here])):
            warn(f"{stored.folder} began in other circumstances, and its figures will mix both: {differing}")
        mend_journal(stored.folder)
        storage.drop_drafts(stored.folder)
        manifest = storage.resumed_manifest(stored.manifest, finished.count, here)
        run = Run(trials=(), environment=manifest["environment"], seed=stored.seed)
        recording = Recording(stored.folder, run, self._document, resumed=manifest)
        recording.rated_places |= finished.rated_places
        return recording


def _start_up_advice(settings: Settings, plan: Plan) -> list[str]:
    start_up_s = max(plan.start_s) * len(plan.cases) * settings.repeats
    if settings.isolation == "round" or len(plan.cases) == 1 or start_up_s < _TOLERABLE_START_UP_S:
        return []
    return [f"a new process for each trial will add about {start_up_s:.0f} s; isolation=round starts fewer"]
