"""Fills one result folder: the journal as trials end, then the ceilings and the suite's document."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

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

    def __init__(
        self,
        out: Path | None,
        run: Run,
        document: Format | None,
        sources: Mapping[str, str] | None = None,
        resumed: Mapping[str, Any] | None = None,
    ) -> None:
        self._run, self._document = run, document
        self._writer = RunWriter(out, run, sources, resumed)
        self.rated_places: set[tuple[str, str]] = set()
        self.folder, self.seed = self._writer.folder, run.seed or 0
        self.has_failure = False

    def append(self, trial: Trial) -> None:
        self._writer.append(trial)
        self.has_failure |= trial.status == "failed"
        if gives_rates(trial):
            self.rated_places.add(place_of(trial.case))

    def complete(self, crew: Crew) -> None:
        self._writer.mark_complete(environment=with_ceilings(self._run.environment, self.rated_places, crew))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_kind: object, *_: object) -> None:
        if error_kind is KeyboardInterrupt:
            say(f"The finished trials are in {self.folder}")
        write_document(self.folder, self._document)


def write_document(folder: Path, document: Format | None) -> None:
    """The document is derived from the journal, so a fault in it must not cost the run."""
    try:
        if document and (run := read_folder(folder).good_part()).trials:
            write_whole(folder / document.file_name, document.write(run))
    except Exception as error:
        warn(f"the suite's document was not written: {describe(error)}")
