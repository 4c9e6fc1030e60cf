"""Checks what a side has run: nothing from the working tree, and something of its own revision's."""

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
from benchctl.sides.checkouts import Snapshot
from benchctl.sides.installed import Distribution
from benchctl.sides.project_environment import ProjectEnvironment
from benchctl.sides.projects import CODE_FOLDERS, code_folders_in

_RUNNER = re.compile(r"(python|pypy)[\d.]*|(ba|da|z)?sh|node|perl|ruby|lua|java|Rscript|env|exec|import|from")


@dataclass
class Origins:
    side_name: str
    snapshot: Snapshot
    project: ProjectEnvironment
    code_folders: Sequence[Path]
    own_scripts: Collection[Path]
    harness_files: Collection[Path]
    target_file: Path | None
    remedy: str | None
    """This ends the warning for a side that has run none of its revision's code. None turns that off."""
    undeclared: Sequence[Distribution]
    """Only other revisions depend on these, so a fresh install of this one would lack them."""
    baseline: "Origins | None" = None
    own_files: set[Path] = field(default_factory=set)
    _has_run: bool = False
    _borrowed: set[str] = field(default_factory=set)

    def check(self, imports: Imports) -> None:
        self._has_run = True
        self._borrowed |= {
            other.name for other in self.undeclared if other.top_modules & imports.files.keys()
        }
        for module, name in imports.files.items():
            file = Path(name)
            if self.is_own_code(file):
                self.own_files.add(file.relative_to(self.snapshot.folder))
            # A worker always runs the engine's benchctl, also in benchctl's own repository.
            elif module.partition(".")[0] != "benchctl" and not file.is_relative_to(
                self.snapshot.folder.parent
            ):
                self._refuse_other_copy(module, file, Path(imports.standard_library))

    def _refuse_other_copy(self, module: str, file: Path, standard_library: Path) -> None:
        """No installer has recorded such a copy as the repository's, or the side could not reach it."""
        is_standard = file.is_relative_to(standard_library) and "site-packages" not in file.parts
        if self.project.is_repository_code(file) and not is_standard:
            source = "the working tree"
        elif module in self._own_modules and not is_standard:
            source = "an installed copy"
        else:
            return
        raise UsageError(
            f"{self.side_name} imports {module} from {source} ({file}) and not from its own revision, "
            "which would compare that code with itself\n"
            "  Make its folder a project with a pyproject.toml, or name it as in PYTHONPATH=src"
        )

    @cached_property
    def _own_modules(self) -> set[str]:
        homes = (self.snapshot.source, self.snapshot.source / self.snapshot.working_place)
        folders = [home / name for home in homes for name in ("", *CODE_FOLDERS)]
        folders += code_folders_in(self.snapshot.source, self.snapshot.files)
        packages = {file.parent.name for folder in folders for file in folder.glob("*/__init__.py")}
        return packages | {file.stem for folder in folders for file in folder.glob("*.py")}

    def check_command(self, command: str, folder: str, search_path: str | None) -> None:
        """A command shows whose code it runs by its program, or by what it hands to an interpreter."""
        self._has_run = True
        for part in re.split(r"[|&;(]", command):
            words = [word for word in re.findall(r"[\w./+=-]+", part) if word[0] != "-" and "=" not in word]
            runners = len(list(takewhile(lambda word: _RUNNER.fullmatch(os.path.basename(word)), words)))
            for word in words[: runners + 1]:
                path = Path(os.path.normpath(Path(folder, shutil.which(word, path=search_path) or word)))
                if os.path.isfile(path) and self.project.is_repository_code(path.resolve()):
                    raise UsageError(
                        f"{self.side_name} would run {word} from the working tree and not from its own "
                        "revision; name it by a relative path"
                    )
                is_own_file = path.is_relative_to(self.snapshot.source) and os.path.isfile(path)
                if is_own_file or path in self.own_scripts or (runners and self._has_module(word, folder)):
                    self.own_files.add(Path(word))

    def notices(self) -> list[Notice]:
        borrowed = [
            Kind.UNDECLARED_DEPENDENCY(side=self.side_name, name=name) for name in sorted(self._borrowed)
        ]
        return [*borrowed, *self._notices_on_code()]

    def _notices_on_code(self) -> list[Notice]:
        if self.baseline and self.target_file:
            folders = (self.baseline.snapshot.folder, self.snapshot.folder)
            changed = {
                folders[1] / file
                for file in self.baseline.own_files & self.own_files
                if (folders[0] / file).is_file()
                and not filecmp.cmp(folders[0] / file, folders[1] / file, False)
            }
            # A function's file may be the code under test. If other code changed too, it is likely not.
            if self.target_file in changed and len(changed) > 1:
                return [Kind.BENCHMARK_EDITED(file=self.target_file.name)]
        if self.own_files or not self._has_run or self.remedy is None:
            return []
        file = self.target_file.name if self.target_file else "the benchmark"
        return [Kind.NOTHING_IMPORTED(side=self.side_name, file=file, remedy=self.remedy)]

    def is_own_code(self, file: Path) -> bool:
        is_harness = file.is_relative_to(self.snapshot.source) and (
            file.relative_to(self.snapshot.source) in self.harness_files or file.name == "conftest.py"
        )
        is_empty = file.name == "__init__.py" and file.is_file() and not file.stat().st_size
        return file.is_relative_to(self.snapshot.folder) and not (is_harness or is_empty)

    def _has_module(self, word: str, working_folder: str) -> bool:
        top = word.partition(".")[0]
        folders = (Path(working_folder), self.snapshot.environment.site_packages, *self.code_folders)
        return top.isidentifier() and any((f / top).is_dir() or (f / f"{top}.py").is_file() for f in folders)
