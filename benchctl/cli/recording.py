"""Fills one result folder: the journal as trials end, then the ceilings and the suite's document."""

from pathlib import Path
from typing import Self

from benchctl.errors import describe
from benchctl.formats.folders import read_folder
from benchctl.records import Run, Trial
from benchctl.running.ceilings import gives_rates, with_ceilings
from benchctl.running.plan import place_of
from benchctl.running.workers import Crew
from benchctl.storage.folder import RunWriter, write_whole
from benchctl.views.progress import say, warn
from benchctl.workload import Format


class Recording:
    """However the `with` block ends, the folder is readable and its document up to date."""

    def __init__(self, out: Path | None, run: Run, document: Format | None) -> None:
        self._run, self._document = run, document
        self._writer = RunWriter(out, run)
        self._rated_places: set[tuple[str, str]] = set()
        self.folder = self._writer.folder
        self.has_failure = False

    def append(self, trial: Trial) -> None:
        self._writer.append(trial)
        self.has_failure |= trial.status == "failed"
        if gives_rates(trial):
            self._rated_places.add(place_of(trial.case))

    def complete(self, crew: Crew) -> None:
        self._writer.mark_complete(environment=with_ceilings(self._run.environment, self._rated_places, crew))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_kind: object, *_: object) -> None:
        if error_kind is KeyboardInterrupt:
            say(f"The finished trials are in {self.folder}")
        if self._document:
            self._write_document(self._document)

    def _write_document(self, document: Format) -> None:
        """The document is derived from the journal, so a fault in it must not cost the run."""
        try:
            if (run := read_folder(self.folder).good_part()).trials:
                write_whole(self.folder / document.file_name, document.write(run))
        except Exception as error:
            warn(f"the suite's document was not written: {describe(error)}")
