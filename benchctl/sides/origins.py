"""Makes sure that each side runs its own revision's code, and so is not compared with itself."""

import filecmp
import os
import re
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind, Notice
from benchctl.common.protocol import Imports
from benchctl.sides.builds import SOURCE_FOLDERS

_INSTALLED = {"site-packages", "dist-packages"}
_RUNNER = re.compile(r"(python|pypy)[\d.]*|(ba|da|z)?sh|node|perl|ruby|lua|java|Rscript|env|exec|import")
_SCAFFOLDING = ("conftest.py", "setup.py")


@dataclass
class Origins:
    side: str
    own_tree: Path
    trees: Sequence[Path]
    remedy: str | None
    """Set if the side is in vain unless it runs something of its tree's besides the shared files."""
    shared_files: Collection[Path]
    workload_file: Path | None
    own_files: set[Path] = field(default_factory=set)
    baseline: "Origins | None" = None
    _seen: set[str] = field(default_factory=set)

    def check(self, imports: Imports) -> None:
        for module, file in imports.files.items():
            # Workers always run the engine's benchctl.
            if file in self._seen or module.partition(".")[0] == "benchctl":
                continue
            self._seen.add(file)
            path = Path(file)
            is_installed = not _INSTALLED.isdisjoint(path.parts)
            if path.is_relative_to(self.own_tree) and not (is_installed and module in self._own_names):
                is_empty = path.name == "__init__.py" and path.is_file() and not path.stat().st_size
                if path not in self.shared_files and path.name not in _SCAFFOLDING and not is_empty:
                    self.own_files.add(path.relative_to(self.own_tree))
            elif is_installed or not path.is_relative_to(imports.standard_library):
                in_other_tree = not is_installed and any(map(path.is_relative_to, self.trees))
                if in_other_tree or module in self._own_names:
                    raise self._mix_up(module, path, in_other_tree)

    def check_command(self, command: str, folder: str, search_path: str | None) -> None:
        """A command shows whose code it runs by its program, or by what it hands an interpreter."""
        self._seen.add(command)
        for part in re.split(r"[|&;(]", command):
            words = [word for word in re.findall(r"[\w./+=-]+", part) if word[0] != "-" and "=" not in word]
            runners = len(list(takewhile(lambda word: _RUNNER.fullmatch(os.path.basename(word)), words)))
            for word in words[: runners + 1]:
                path = Path(folder, shutil.which(word, path=search_path) or word).resolve()
                is_module = runners and word.partition(".")[0] in self._own_names
                if (path.is_relative_to(self.own_tree) and os.path.isfile(path)) or is_module:
                    self.own_files.add(Path(word))

    def notices(self) -> list[Notice]:
        if self.baseline and self.workload_file:
            trees, files = (self.baseline.own_tree, self.own_tree), self.baseline.own_files & self.own_files
            changed = {
                trees[1] / f for f in files if not filecmp.cmp(trees[0] / f, trees[1] / f, shallow=False)
            }
            if self.workload_file in changed and len(changed) > 1:
                return [Kind.BENCHMARK_EDITED(file=self.workload_file.name)]
        if self.own_files or not self._seen or self.remedy is None:
            return []
        file = self.workload_file.name if self.workload_file else "the benchmark"
        return [Kind.NOTHING_IMPORTED(side=self.side or "the run", file=file, remedy=self.remedy)]

    @cached_property
    def _own_names(self) -> set[str]:
        """Those of every project in the tree, since a repository may hold several."""
        projects = [
            file.parent for depth in range(4) for file in self.own_tree.glob("*/" * depth + "pyproject.toml")
        ]
        kept = (
            p for p in projects if not re.search("test|example|doc|vendor", str(p.relative_to(self.own_tree)))
        )
        folders = [project / name for project in (self.own_tree, *kept) for name in SOURCE_FOLDERS]
        packages = {path.parent.name for folder in folders for path in folder.glob("*/__init__.py")}
        return packages | {path.stem for folder in folders for path in folder.glob("*.py")}

    def _mix_up(self, module: str, path: Path, in_other_tree: bool) -> UsageError:
        source = "the other tree, as an editable install does" if in_other_tree else "an installed copy"
        return UsageError(
            f"{self.side or 'the run'} imports {module} from {source} ({path}), "
            "which would compare that code with itself\n"
            "  Run benchctl in that project's folder, or name it, as in PYTHONPATH=src benchctl ab ..."
        )
