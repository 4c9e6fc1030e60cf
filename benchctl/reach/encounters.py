"""Holds what one side has run and read against the difference between the sides."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from benchctl.common.protocol import Trace
from benchctl.common.records import Reach
from benchctl.reach.difference import Difference, shown
from benchctl.reach.parts import Part
from benchctl.reach.paths import Code, Lead, changes_ahead
from benchctl.reach.reads import ReadWatch
from benchctl.sides.checkouts import Snapshot

# No program reads these, although a package holds them.
_TYPE_HINTS = (".pyi", ".typed")


class Encounters:
    def __init__(self, snapshot: Snapshot, harness_files: Collection[Path], difference: Difference) -> None:
        self._folder, self._difference, self._changed_files = snapshot.folder, difference, difference.files
        self._code = Code(snapshot, harness_files)
        self._reads = ReadWatch(snapshot.folder, self._changed_files)
        self._loaded: set[Path] = set()
        self._leads: dict[Part, Lead] = {}
        self._mapped_count = 0
        self._written: set[str] = set()
        self._derived: dict[str, Reach] = {}
        self._changed_by_path = {
            os.path.realpath(snapshot.folder / file): file for file in self._changed_files
        }

    def met_on_import(self, trace: Trace) -> Reach | None:
        """Whatever loading the benchmarks has met may bear on every case."""
        return self._met(trace, is_import=True)

    def met_in_case(self, trace: Trace) -> Reach | None:
        """A file that was written with the change carries it to every case that reads it."""
        self._written.update(trace.written)
        return self._met(trace, is_import=False) or next(
            filter(None, map(self._derived.get, trace.read)), None
        )

    def end_case(self, met: Reach | None) -> None:
        self._derived |= dict.fromkeys(self._written, met) if met else {}
        self._written.clear()

    def ahead_of(self, trace: Trace) -> Lead | None:
        """Returns the nearest change that other calls than the traced ones might meet."""
        if self._mapped_count != len(self._loaded):
            self._leads, self._mapped_count = (
                changes_ahead(self._code, self._loaded, self._difference),
                len(self._loaded),
            )
        parts = (self._code.function_at(Path(file), line) for file, line in trace.functions)
        lead = min((self._leads[part] for part in parts if part in self._leads), default=None)
        self._reads.take()  # Following the paths has read files, which was no worker's doing.
        return lead

    def changed_beside(self) -> Reach | None:
        """A package may read its own files under computed names, and on a path that few calls take."""
        files = (file for file in self._difference.other_files if file.suffix not in _TYPE_HINTS)
        own = [file for file in files if self._package_of(file) in self._loaded]
        return Reach("beside", _shown(own)) if own else None

    def _met(self, trace: Trace, is_import: bool) -> Reach | None:
        difference, imported = self._difference, set(map(Path, trace.modules))
        self._loaded |= imported | {Path(file) for file, _ in trace.functions}
        opened = {self._changed_by_path[path] for path in trace.read if path in self._changed_by_path}
        touched = self._reads.take() | opened | (imported & self._changed_files)
        if self._reads.is_blind:
            touched |= difference.other_files
        titles = sorted(set(self._changed_functions(trace)))
        self._reads.take()  # Finding the functions has read their files, which was no worker's doing.
        if titles:
            return Reach("import" if is_import else "call", tuple(titles))
        if modules := difference.modules & imported:
            return Reach("module", _shown(modules))
        # Importing a module runs none of its functions, but a case that imports one itself pays for its size.
        if files := touched - (imported if is_import else set()):
            return Reach("file", _shown(files))
        return Reach("unknown", (trace.blind_spot,)) if trace.blind_spot else None

    def _changed_functions(self, trace: Trace) -> Iterator[str]:
        for file, line in trace.functions:
            changed = self._difference.definitions.get(Path(file))
            if changed and (part := self._code.function_at(Path(file), line)):
                yield from changed.intersection(part.titles)

    def _package_of(self, file: Path) -> Path | None:
        markers = (folder / "__init__.py" for folder in file.parents)
        return next((marker for marker in markers if (self._folder / marker).exists()), None)


def _shown(files: Collection[Path]) -> tuple[str, ...]:
    return tuple(sorted(map(shown, files)))
