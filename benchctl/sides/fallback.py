"""Gives a side the working tree's harness, and its own benchmark files back where it cannot load those."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from benchctl.analysis.environment_diff import listed
from benchctl.common.notices import Kind, Notice
from benchctl.sides.checkouts import Snapshot
from benchctl.sides.harness import Harness, Listing, drop_bytecode
from benchctl.sides.unchanged import function_name, is_unchanged


@dataclass
class HarnessOutcome:
    notices: list[Notice] = field(default_factory=list)
    incomparable: dict[str, str] = field(default_factory=dict)
    """The side has each of these benchmarks only in another version, and so must not run it."""
    own_failures: list[str] | None = None
    """If the side cannot run one of these, its own files could not either. None stands for all."""


@dataclass(frozen=True)
class SharedHarness:
    harness: Harness
    listing: Listing
    """This is what the target holds in the working tree."""
    tree: Path
    unnamed_function: str
    """A target that is one benchmark is defined under this name."""

    def give_to(
        self, snapshot: Snapshot, side_name: str, list_benchmarks: Callable[[], Listing]
    ) -> HarnessOutcome:
        """`list_benchmarks` asks a worker about the snapshot as it is at that moment."""
        if not any(self.harness.changes_in(snapshot, self.tree)):
            return HarnessOutcome()
        own = list_benchmarks()
        replaced = self.harness.lay_over(snapshot, self.tree)
        outcome = HarnessOutcome()
        reasons = self._unloadable_files(list_benchmarks(), own, replaced)
        drop_bytecode(snapshot.source / file for file in reasons)
        for file, reason in reasons.items():
            (snapshot.source / file).write_bytes(replaced[file] or b"")
            changed = [
                name
                for name, files in own.benchmarks.items()
                if Path(files[0]) == file and not self._is_unchanged(name, own, replaced)
            ]
            text = (
                f"{side_name} has another version of it, and cannot load the working tree's {file.as_posix()}"
            )
            outcome.incomparable |= dict.fromkeys(changed, text)
            outcome.notices.append(
                Kind.OWN_BENCHMARK_FILE(side=side_name, file=file.as_posix(), reason=reason)
            )
        if taken := [file.as_posix() for file in replaced if file not in reasons]:
            outcome.notices.append(Kind.HARNESS_FROM_TREE(side=side_name, files=listed(taken)))
        has_same_helpers = all(self._holds_benchmarks(file, own) for file in replaced)
        outcome.own_failures = [
            name
            for name in self.listing.files
            if name not in own.benchmarks or (has_same_helpers and self._is_unchanged(name, own, replaced))
        ]
        return outcome

    def _unloadable_files(
        self, shared: Listing, own: Listing, replaced: dict[Path, bytes | None]
    ) -> dict[Path, str]:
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

    def _is_unchanged(self, name: str, own: Listing, replaced: dict[Path, bytes | None]) -> bool:
        if not own.files[name] or (file := Path(own.files[name][0])) not in replaced:
            return True
        if not (self.tree / file).is_file():
            return False
        functions = {function_name(other) for other in (*own.benchmarks, *self.listing.benchmarks)}
        function = function_name(name) if name else self.unnamed_function
        return is_unchanged(replaced[file] or b"", (self.tree / file).read_bytes(), function, functions)
