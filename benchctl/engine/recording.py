"""Fills one side's folder: the journal as trials end, then the ceilings and the suite's document."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from benchctl.analysis.environment_diff import differences_within
from benchctl.common.errors import describe
from benchctl.common.notices import Kind
from benchctl.common.observer import Observer
from benchctl.common.records import DeviceKey, Run, Trial
from benchctl.common.workload import Format
from benchctl.engine import digests
from benchctl.engine.launch.pool import WorkerPool
from benchctl.engine.packages import package_versions
from benchctl.engine.plan import Plan
from benchctl.engine.resume import Finished
from benchctl.engine.survey import with_ceilings
from benchctl.formats.folders import read_folder
from benchctl.storage import environment
from benchctl.storage import folder as storage
from benchctl.storage.journal import trial_line
from benchctl.storage.unfinished import mend_journal


class Recording:
    """However the `with` block ends, the folder is readable and its document up to date."""

    def __init__(self, writer: storage.RunWriter, plan: Plan, observer: Observer) -> None:
        self._writer, self._plan, self._observer = writer, plan, observer
        self.rated_devices: set[DeviceKey] = set()
        self.has_failed_fast, self._known = False, (0, 0)
        self._watch = digests.Watch(digests.digests(plan.side, plan.module_files), plan.side.search_paths)

    def append(self, trial: Trial) -> None:
        self._writer.append(trial)
        self._note_what_ran()
        self.has_failed_fast |= trial.status == "failed" and self._plan.side.settings.fail_fast
        if trial.gives_rates:
            self.rated_devices.add(DeviceKey.of(trial.case.params))

    def append_profile(self, trial: Trial) -> None:
        path = self._writer.folder / storage.PROFILES
        with storage.writing_to(path), path.open("a", encoding="ascii") as file:
            file.write(trial_line(trial))

    def _note_what_ran(self) -> None:
        """Trials show which packages and devices the workload uses, and its files may be edited meanwhile."""
        plan, manifest = self._plan, self._writer.manifest
        if edited := self._watch.new_changes():
            self._writer.update(edited=[*manifest.get("edited", ()), *edited])
        if self._known != (known := (len(plan.module_files), len(plan.devices))):
            self._known, found = known, manifest["environment"]
            new = [
                info for info in plan.devices if DeviceKey.of(info) not in map(DeviceKey.of, found["devices"])
            ]
            packages = {**package_versions(plan.module_files), **found.get("packages", {})}
            if new or packages != found.get("packages"):
                self._writer.update(
                    environment={**found, "devices": found["devices"] + new, "packages": packages}
                )

    def complete(self, pool: WorkerPool) -> None:
        found, origins = self._writer.manifest["environment"], self._plan.side.origins
        if origins and origins.doubt:
            found = {**found, "doubt": origins.doubt.message}
        self._writer.mark_complete(
            environment=with_ceilings(found, self.rated_devices, pool, self._plan.side.env)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_kind: object, *_: object) -> None:
        if error_kind is KeyboardInterrupt:
            self._observer.say(f"The finished trials are in {self._writer.folder}")
        write_document(self._writer.folder, self._plan.side.document, self._observer)


def _environment(plan: Plan) -> dict[str, Any]:
    packages = package_versions(plan.module_files)
    return {**environment.capture(plan.devices), "packages": packages, **plan.side.environment}


def new_writer(folder: Path, plan: Plan, seed: int, stopping: Mapping[str, Any]) -> storage.RunWriter:
    side = plan.side
    run = Run(
        trials=(),
        cases=plan.cases,
        config=side.spec.config,
        overrides=list(map(str, side.spec.overrides)),
        environment=_environment(plan),
        seed=seed,
    )
    # Only a lone side can be resumed, and that is what the digests are for.
    own = {"label": side.spec.label} if side.name else {"sources": digests.digests(side, plan.module_files)}
    return storage.RunWriter(folder, run, {"stopping": stopping, **own})


def resumed_writer(finished: Finished, plan: Plan, observer: Observer) -> storage.RunWriter:
    stored, here = finished.stored, _environment(plan)
    assert stored
    if finished.count and (differing := differences_within([stored.manifest.environment, here])):
        observer.warn(Kind.RESUMED_ELSEWHERE(folder=stored.folder, differences=differing))
    mend_journal(stored.folder)
    storage.drop_drafts(stored.folder)
    return storage.RunWriter(
        stored.folder, None, storage.resumed_manifest(stored.fields, finished.count, here)
    )


def write_document(folder: Path, document: Format | None, observer: Observer) -> None:
    """The document is derived from the journal, so a fault in it must not cost the run."""
    try:
        if document and (run := read_folder(folder).good_part()).trials:
            storage.write_whole(folder / document.file_name, document.write(run))
    except Exception as error:
        observer.warn(Kind.NO_DOCUMENT(error=describe(error)))
