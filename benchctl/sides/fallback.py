"""Gives a side the working tree's harness, and its own benchmark files back where it cannot load those."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from benchctl.analysis.environment_diff import listed
from benchctl.common.notices import Kind, Notice
from benchctl.sides.checkouts import Snapshot
from benchctl.sides.harness import Harness, Listing, drop_bytecode
from benchctl.sides.unchanged import function_name, is_unchanged, only_adds

Replaced = dict[Path, bytes | None]
Stage = Literal["own", "shared", "own helpers"]


@dataclass
class HarnessOutcome:
    notices: list[Notice] = field(default_factory=list)
    incomparable: dict[str, str] = field(default_factory=dict)
    """The side has each of these benchmarks only in another version, and so must not run it."""
    own_failures: list[str] | None = None
    """This becomes `Side.own_failures`, which explains it."""


@dataclass(frozen=True)
class SharedHarness:
    harness: Harness
    listing: Listing
    """This is what the target holds in the working tree."""
    tree: Path
    unnamed_function: str
    """A target that is one benchmark is defined under this name."""
    is_selected: Callable[[str], bool]

    def give_to(
        self, snapshot: Snapshot, side_name: str, list_benchmarks: Callable[[Stage], Listing]
    ) -> HarnessOutcome:
        """`list_benchmarks` asks a worker about the snapshot as it is at that moment."""
        if not any(self.harness.changes_in(snapshot, self.tree)):
            return HarnessOutcome()
        own = list_benchmarks("own")
        replaced = self.harness.lay_over(snapshot, self.tree)
        shared, outcome = list_benchmarks("shared"), HarnessOutcome()

        def give_back(file: Path, reason: str) -> None:
            drop_bytecode([snapshot.source / file])
            (snapshot.source / file).write_bytes(replaced[file] or b"")
            notice = Kind.OWN_BENCHMARK_FILE(
                side=side_name, file=file.as_posix(), reason=reason.partition("\n")[0]
            )
            outcome.notices.append(notice)

        faults = [why for name, why in shared.failures.items() if name not in own.failures]
        if (fault := shared.error or next(iter(faults), None)) and (
            grown := self._grown_helpers(own, replaced)
        ):
            for file in grown:
                give_back(file, fault)
                del replaced[file]
            shared = list_benchmarks("own helpers")
        for file, reason in (reasons := self._unloadable_files(shared, own, replaced)).items():
            give_back(file, reason)
            text = (
                f"{side_name} has another version of it, and cannot load the working tree's {file.as_posix()}"
            )
            for name, files in own.benchmarks.items():
                if files[:1] == [file.as_posix()] and not self._is_unchanged(name, own, replaced):
                    outcome.incomparable[name] = text
        if taken := [file.as_posix() for file in replaced if file not in reasons]:
            outcome.notices.append(Kind.HARNESS_FROM_TREE(side=side_name, files=listed(taken)))
        removed = self._removed(own)
        if selected := [name for name in removed if self.is_selected(name)]:
            outcome.notices.append(Kind.BENCHMARKS_REMOVED(selected, names=listed(selected), side=side_name))
        outcome.own_failures = self._own_failures(own, replaced, removed)
        return outcome

    def _grown_helpers(self, own: Listing, replaced: Replaced) -> list[Path]:
        """Returns the helper modules to which the working tree has only added.

        The revision's version of such a helper serves its benchmarks just as the working tree's does.
        """
        helpers = (f for f in replaced if f.suffix == ".py" and not self._holds_benchmarks(f, own))
        return [
            file
            for file in helpers
            if (old := replaced[file]) is not None
            and (self.tree / file).is_file()
            and only_adds(old, (self.tree / file).read_bytes())
        ]

    def _removed(self, own: Listing) -> list[str]:
        """Where the working tree's benchmarks do not all load, nobody knows which of them are gone."""
        if self.listing.error or self.listing.failures or not self.listing.files:
            return []
        return [name for name in own.benchmarks if name not in self.listing.files]

    def _own_failures(self, own: Listing, replaced: Replaced, removed: list[str]) -> list[str]:
        """A new benchmark may fail at the revision, unless it is an old one from another file."""
        moved, names = set(map(function_name, removed)), self.listing.files
        new = [name for name in names if name not in own.benchmarks and function_name(name) not in moved]
        helpers = {file for file in replaced if not self._holds_benchmarks(file, own)}
        helpers -= set(self._grown_helpers(own, replaced))
        is_affected = cache(
            lambda files: bool(helpers) and not helpers.isdisjoint(self._reach(files, helpers))
        )
        return new + [
            name
            for name in names
            if name in own.benchmarks
            and not is_affected((*own.files[name], *names[name]))
            and self._is_unchanged(name, own, replaced)
        ]

    def _reach(self, driving: Iterable[str], helpers: set[Path]) -> list[Path]:
        """Returns the files of the harness that these name, or whose package they are in."""
        candidates = self.harness.files | helpers
        reached = list(dict.fromkeys(map(Path, driving)))
        for file in reached:  # The list grows as it is read.
            path = self.tree / file
            text = os.fsdecode(path.read_bytes()) if file.suffix == ".py" and path.is_file() else ""
            words = set(re.findall(r"[\w-]+", text))
            reached += [other for other in candidates.difference(reached) if _may_use(file, words, other)]
        return reached

    def _unloadable_files(self, shared: Listing, own: Listing, replaced: Replaced) -> dict[Path, str]:
        """Returns the working tree's files that fail at this revision while the revision's own load."""
        reasons = {
            Path(shared.files[name][0]): why for name, why in shared.failures.items() if shared.files[name]
        }
        if shared.error and own.benchmarks.get(""):
            reasons = {Path(own.files[""][0]): shared.error}
        loadable = {Path(files[0]) for files in own.benchmarks.values() if files}
        loadable &= {Path(files[0]) for files in self.listing.benchmarks.values() if files}
        return {
            file: why.partition("\n")[0]
            for file, why in reasons.items()
            if file in loadable and replaced.get(file)
        }

    def _holds_benchmarks(self, file: Path, own: Listing) -> bool:
        return any(
            files[:1] == [file.as_posix()] for files in (*own.files.values(), *self.listing.files.values())
        )

    def _is_unchanged(self, name: str, own: Listing, replaced: Replaced) -> bool:
        if not own.files[name] or (file := Path(own.files[name][0])) not in replaced:
            return True
        if not (self.tree / file).is_file():
            return False
        functions = {function_name(other) for other in (*own.benchmarks, *self.listing.benchmarks)}
        function = function_name(name) if name else self.unnamed_function
        return is_unchanged(replaced[file] or b"", (self.tree / file).read_bytes(), function, functions)


def _may_use(file: Path, words: set[str], other: Path) -> bool:
    """`words` are those of `file`. It may use what it names, its own packages, and data in a named folder."""
    if other.stem in words:
        return True
    if other.name == "__init__.py":
        return other.parent in file.parents
    return other.suffix != ".py" and other.parent.name in words
