"""Fills one side's folder: the journal as trials end, then the ceilings and the suite's document."""

from collections.abc import Mapping
from dataclasses import asdict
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
from benchctl.engine.resume import EarlierTrials
from benchctl.engine.stopping import stopping_rule
from benchctl.engine.survey import with_ceilings
from benchctl.formats.folders import read_folder
from benchctl.spec.experiment import ExperimentSpec
from benchctl.spec.stored import encode_config, encode_spec
from benchctl.storage import environment
from benchctl.storage import folder as storage
from benchctl.storage.journal import trial_line
from benchctl.storage.unfinished import StoredRun, mend_journal
from benchctl.storage.writer import RunWriter, resumed_manifest


class Recording:
    """However the `with` block ends, the folder is readable and its document is up to date."""

    def __init__(
        self,
        folder: Path,
        spec: ExperimentSpec,
        plan: Plan,
        seed: int,
        earlier: EarlierTrials,
        observer: Observer,
        side_fields: Mapping[str, Any],
    ) -> None:
        """One of several sides has `side_fields` in its manifest."""
        self._plan, self._observer = plan, observer
        source_digests = digests.digests(plan.side, plan.module_files)
        self._edits = digests.EditWatch(source_digests, plan.side.search_paths)
        if earlier.stored:
            self._writer = self._resumed_writer(earlier.stored, earlier.count)
        else:
            fields = side_fields or {"sources": source_digests}
            self._writer = self._new_writer(folder / plan.side.name.lower(), spec, seed, fields)
        self._rated_work = set(earlier.rated_work)
        self._noted_counts = (0, 0)
        self.has_failed_fast = False

    def append(self, trial: Trial) -> None:
        self._writer.append(trial)
        self._note_what_ran()
        self.has_failed_fast |= trial.status == "failed" and self._plan.side.keys.fail_fast
        if trial.rated_work:
            self._rated_work.add(trial.rated_work)

    def append_profile(self, trial: Trial) -> None:
        path = self._writer.folder / storage.PROFILES
        with storage.writing_to(path), path.open("a", encoding="ascii") as file:
            file.write(trial_line(trial))

    def complete(self, pool: WorkerPool) -> None:
        stored = self._writer.manifest["environment"]
        self._writer.mark_complete(
            environment=with_ceilings(stored, self._rated_work, pool, self._plan.side.env)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_kind: object, *_: object) -> None:
        if error_kind is KeyboardInterrupt and not self._plan.side.name:
            self._observer.say(f"The finished trials are in {self._writer.folder}")
        write_document(self._writer.folder, self._plan.side.document, self._observer)

    def _new_writer(
        self, folder: Path, spec: ExperimentSpec, seed: int, own_fields: Mapping[str, Any]
    ) -> RunWriter:
        side, secrets = self._plan.side, spec.secrets
        run = Run(
            trials=(),
            cases=self._plan.cases,
            config=encode_config(side.spec.config, secrets),
            overrides=secrets.hide([str(override) for override in side.spec.overrides]),
            environment=self._environment(),
            seed=seed,
        )
        fields: dict[str, Any] = {
            "experiment": encode_spec(spec, side.spec),
            "stopping": stopping_rule(spec, len(run.cases)).stored(),
            **own_fields,
        }
        if side.own_failures is not None:
            fields["own_failures"] = secrets.hide(list(side.own_failures))
        return RunWriter.create(folder, run, {**fields, "notices": self._notices()})

    def _resumed_writer(self, stored: StoredRun, trial_count: int) -> RunWriter:
        present = self._environment()
        if trial_count and (differences := differences_within([stored.manifest.environment, present])):
            self._observer.warn(Kind.RESUMED_ELSEWHERE(folder=stored.folder, differences=differences))
        mend_journal(stored.folder)
        storage.drop_drafts(stored.folder)
        return RunWriter(stored.folder, resumed_manifest(stored.fields, trial_count, present))

    def _environment(self) -> dict[str, Any]:
        plan = self._plan
        packages = package_versions(plan.module_files)
        return {**environment.capture(plan.devices), "packages": packages, **plan.side.environment}

    def _notices(self) -> list[dict[str, Any]]:
        side = self._plan.side
        notices: list[dict[str, Any]] = side.secrets.hide([asdict(notice) for notice in side.notices()])
        return notices

    def _note_what_ran(self) -> None:
        """Trials show which packages and devices the workload uses, and its files may be edited meanwhile."""
        plan, manifest = self._plan, self._writer.manifest
        changes: dict[str, Any] = {}
        if edited := self._edits.new_changes():
            changes["edited"] = [*manifest.get("edited", ()), *edited]
        if self._noted_counts != (counts := (len(plan.module_files), len(plan.devices))):
            self._noted_counts, stored = counts, manifest["environment"]
            known = set(map(DeviceKey.of, stored["devices"]))
            devices = stored["devices"] + [info for info in plan.devices if DeviceKey.of(info) not in known]
            packages = {**package_versions(plan.module_files), **stored.get("packages", {})}
            changes["environment"] = {**stored, "devices": devices, "packages": packages}
        changes["notices"] = self._notices()
        if any(value != manifest.get(name) for name, value in changes.items()):
            self._writer.update(**changes)


def write_document(folder: Path, document: Format | None, observer: Observer) -> None:
    """The document is derived from the journal, so a fault in it must not cost the run."""
    try:
        if document and (run := read_folder(folder).good_part()).trials:
            storage.write_whole(folder / document.file_name, document.write(run))
    except Exception as error:
        observer.warn(Kind.NO_DOCUMENT(error=describe(error)))
