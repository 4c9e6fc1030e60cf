"""Makes sure that each side runs its own revision's code, and so is not compared with itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from benchctl.errors import UsageError

_INSTALLED = {"site-packages", "dist-packages"}
_SOURCE_FOLDERS = ("", "src", "python", "lib")


@dataclass
class Origins:
    side: str
    own_tree: Path
    trees: Sequence[Path]
    workload_file: Path | None
    """Set if the side is in vain unless it imports something else from its tree too."""
    remedy: str = ""
    _seen: set[str] = field(default_factory=set)
    _imports_own_code = False

    def check(self, module_files: Mapping[str, str], library_folders: Sequence[str]) -> None:
        """`module_files` holds what a worker has imported, and `library_folders` its standard library."""
        for module, file in module_files.items():
            # Workers always run the coordinator's benchctl.
            if file in self._seen or module.partition(".")[0] == "benchctl":
                continue
            self._seen.add(file)
            path = Path(file)
            is_installed = not _INSTALLED.isdisjoint(path.parts)
            if path.is_relative_to(self.own_tree) and not (is_installed and self._is_ours(module)):
                self._imports_own_code |= path != self.workload_file
            elif is_installed or not any(map(path.is_relative_to, library_folders)):
                in_other_tree = not is_installed and any(map(path.is_relative_to, self.trees))
                if in_other_tree or self._is_ours(module):
                    raise self._mix_up(module, path, in_other_tree)

    @property
    def warning(self) -> str | None:
        if self._imports_own_code or not self._seen or self.workload_file is None:
            return None
        return (
            f"{self.side} imported nothing from its revision, so the sides may have run the same code: "
            f"{self.workload_file.name} is the working tree's on both{self.remedy}"
        )

    @cached_property
    def _own_names(self) -> set[str]:
        folders = [self.own_tree / name for name in _SOURCE_FOLDERS]
        packages = {path.parent.name for folder in folders for path in folder.glob("*/__init__.py")}
        return packages | {path.stem for folder in folders for path in folder.glob("*.py")}

    def _is_ours(self, module: str) -> bool:
        return module in self._own_names

    def _mix_up(self, module: str, path: Path, in_other_tree: bool) -> UsageError:
        source = "the other tree, as an editable install does" if in_other_tree else "an installed copy"
        return UsageError(
            f"{self.side} imports {module} from {source} ({path}), "
            "which would compare that code with itself\n"
            "  Name its folder, as in PYTHONPATH=src benchctl ab ..., or give each side its own copy with\n"
            "  --build 'python -m pip install --no-deps --target . .'"
        )
