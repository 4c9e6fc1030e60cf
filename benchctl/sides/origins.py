"""Makes sure that each side runs its own revision's code, and so is not compared with itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from benchctl.errors import UsageError
from benchctl.notices import Kind, Notice
from benchctl.protocol import Imports

_INSTALLED = {"site-packages", "dist-packages"}
_SOURCE_FOLDERS = ("", "src", "python", "lib")


@dataclass
class Origins:
    side: str
    own_tree: Path
    trees: Sequence[Path]
    remedy: str | None = None
    """Set if the side is in vain unless it imports from its tree something besides the workload's file."""
    workload_file: Path | None = None
    _seen: set[str] = field(default_factory=set)
    _imports_own_code = False

    def check(self, imports: Imports) -> None:
        for module, file in imports.files.items():
            # Workers always run the engine's benchctl.
            if file in self._seen or module.partition(".")[0] == "benchctl":
                continue
            self._seen.add(file)
            path = Path(file)
            is_installed = not _INSTALLED.isdisjoint(path.parts)
            if path.is_relative_to(self.own_tree) and not (is_installed and self._is_ours(module)):
                self._imports_own_code |= path != self.workload_file
            elif is_installed or not path.is_relative_to(imports.standard_library):
                in_other_tree = not is_installed and any(map(path.is_relative_to, self.trees))
                if in_other_tree or self._is_ours(module):
                    raise self._mix_up(module, path, in_other_tree)

    @property
    def warning(self) -> Notice | None:
        if self._imports_own_code or not self._seen or self.remedy is None:
            return None
        file = self.workload_file.name if self.workload_file else "the function"
        return Kind.NOTHING_IMPORTED(side=self.side, file=file, remedy=self.remedy)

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
