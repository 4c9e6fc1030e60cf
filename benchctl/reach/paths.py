"""Finds the code from which a path leads to a change, whether or not a brief run takes that path.

A path follows names: code that mentions `flush` may call anything that is called so. That finds too
many paths rather than too few, and costs only time.
"""

import ast
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from benchctl.reach.difference import Difference, shown
from benchctl.reach.parts import (
    Part,
    file_named,
    import_of,
    imports_in,
    instance_of,
    member_of,
    module_name,
    parts_of,
    unparsed_part,
)
from benchctl.sides.checkouts import Snapshot
from benchctl.sides.syntax import parsed_module

# These base classes call no method of their subclasses but the special ones.
_PASSIVE_BASES = {"object", "ABC", "Generic", "Protocol", "NamedTuple", "TypedDict", "Enum", "Exception"}


class Code:
    """The Python files of one side, each of which is parsed when it is first asked for."""

    def __init__(self, snapshot: Snapshot, harness_files: Collection[Path]) -> None:
        self._folder = snapshot.folder
        self._harness = {(snapshot.source / file).relative_to(snapshot.folder) for file in harness_files}
        self._parts: dict[Path, list[Part]] = {}

    def parts(self, file: Path) -> list[Part]:
        if file not in self._parts:
            module, is_harness = self._parsed(file), file in self._harness
            self._parts[file] = (
                list(parts_of(module, file, is_harness))
                if module
                else [unparsed_part(self._text(file), file)]
            )
        return self._parts[file]

    def function_at(self, file: Path, line: int) -> Part | None:
        """A function within another belongs to the outer one."""
        return next((part for part in self.parts(file) if line in part.lines), None)

    def awaiting_import(self, parts: Iterable[Part], loaded: Collection[Path]) -> Iterator[Part]:
        """Yields a part for each module that is not loaded, but that some path would import."""
        unread = [name for part in parts for name in part.mentions if name in self._files_by_import]
        seen = set(unread)
        while unread:
            for file in (file for file in self._files_by_import[unread.pop()] if file not in loaded):
                imports = imports_in(module) if (module := self._parsed(file)) else set(self._files_by_import)
                yield Part(file, {import_of(module_name(file))}, imports)
                unread += (new := (imports & self._files_by_import.keys()) - seen)
                seen |= new

    @cached_property
    def _files_by_import(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for file in self._folder.rglob("*.py"):
            files[import_of(module_name(file))].append(file.relative_to(self._folder))
        return dict(files)

    def _parsed(self, file: Path) -> ast.Module | None:
        return parsed_module(self._text(file))

    def _text(self, file: Path) -> bytes:
        """A workload may have run a file of its own making, and removed it again."""
        return (self._folder / file).read_bytes() if (self._folder / file).is_file() else b""


class Lead(NamedTuple):
    steps: int
    """The path goes through this many functions. Variables and classes on the way do not count."""
    change: str


def changes_ahead(code: Code, loaded: Collection[Path], difference: Difference) -> dict[Part, Lead]:
    """Returns each part from which a path leads to a change, with the nearest such change."""
    parts = [part for file in sorted(loaded) for part in code.parts(file)]
    ahead = {
        part: Lead(0, title)
        for part in parts
        for title in part.titles
        if title in difference.definitions.get(part.file, ())
    }
    unloaded, changed_files = list(code.awaiting_import(parts, loaded)), difference.files
    ahead |= {part: Lead(0, shown(part.file)) for part in unloaded if part.file in changed_files}
    names = _names_of([*parts, *unloaded])
    mentioned_by = defaultdict(list)
    for part in (*parts, *unloaded):
        for name in part.mentions:
            mentioned_by[name].append(part)

    leads = deque((name, lead) for part, lead in ahead.items() for name in sorted(names[part]))
    for file in sorted(changed_files - set(loaded)):
        imports = [import_of(module_name(file))] if file.suffix in (".py", ".so", ".pyd") else []
        leads += [(name, Lead(0, shown(file))) for name in (file_named(file.name), *imports)]
    while leads:
        name, lead = leads.popleft()
        for part in (part for part in mentioned_by.pop(name, ()) if part not in ahead):
            ahead[part] = lead._replace(steps=lead.steps + bool(part.lines))
            (leads.extend if part.lines else leads.extendleft)(
                (own, ahead[part]) for own in sorted(names[part])
            )
    return ahead


def _names_of(parts: Collection[Part]) -> dict[Part, set[str]]:
    """Adds the names that lead to a part only by what the other parts do."""
    variables = {name for part in parts if part.titles for name in part.names}
    filled_by: dict[str, set[str]] = defaultdict(set)
    for part in parts:
        for name in part.names if part.lines else ():
            filled_by[name] |= part.fills
    relatives: dict[str, set[str]] = defaultdict(set)
    for part in parts:
        for base in part.bases:
            relatives[part.owner].add(base)
            relatives[base].add(part.owner)
    driven, names = _driven_classes(parts), {}
    for part in parts:
        fills = part.fills.union(*(filled_by.get(name, ()) for name in part.calls))
        names[part] = part.names | (fills & variables)
        if part.owner in driven:
            names[part].add(instance_of(part.owner))
        if member_of(part.owner) in part.names:  # A base class may compute the name of a subclass's method.
            names[part].update(map(member_of, relatives[part.owner]))
    return names


def _driven_classes(parts: Collection[Part]) -> set[str]:
    """A base class from a library may call any method, as torch calls `forward`."""
    bases = [(part.owner, base) for part in parts for base in part.bases]
    known = {part.owner for part in parts} | _PASSIVE_BASES
    driven = {owner for owner, base in bases if base not in known}
    while more := {owner for owner, base in bases if base in driven} - driven:
        driven |= more
    return driven
