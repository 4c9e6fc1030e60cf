"""The suites and formats within reach: under --config-dir, in ./conf, or installed."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchctl.common.errors import UsageError, describe, unknown
from benchctl.common.notices import Kind
from benchctl.common.observer import Observer
from benchctl.common.workload import Format
from benchctl.spec import plugins


@dataclass(frozen=True)
class Catalog:
    user_folders: list[Path]
    """A suite in one of the user's config folders wins over an installed one of the same name."""
    callers_paths: Sequence[str] = ()
    """A program that uses the library imports from these, and so must its workers."""
    project_python: str | None = None
    """The project's own targets run in this interpreter, and installed suites in benchctl's."""

    @property
    def folders(self) -> list[Path]:
        return list(dict.fromkeys([*self.user_folders, *plugins.suite_folders()]))

    @property
    def import_paths(self) -> list[str]:
        parents = (folder.parent for folder in self.user_folders)
        return list(dict.fromkeys(map(str, [*parents, Path.cwd(), *self.callers_paths])))

    def suites(self) -> dict[str, Path]:
        files: dict[str, Path] = {}
        for folder in self.folders:
            for path in sorted((folder / "suite").rglob("*.yaml")):
                files.setdefault(path.relative_to(folder / "suite").with_suffix("").as_posix(), path)
        return files

    def is_users_suite(self, name: str) -> bool:
        return any((folder / "suite" / f"{name}.yaml").is_file() for folder in self.user_folders)

    def arguments(self) -> list[str]:
        """Returns the flag with which a suggested command finds the same suites."""
        named = [str(folder) for folder in self.user_folders if folder != Path("conf").absolute()]
        return ["--config-dir", *named] if named else []

    def no_suite_named(self) -> UsageError:
        suites = ", ".join(self.suites())
        return UsageError(
            "name a folder of benchmarks, a function as in bench.py:fn, or a suite=NAME; "
            f"choose from: {suites}"
        )

    def no_such_suite(self, name: str) -> UsageError:
        for folder in self.user_folders:
            for misplaced in (f"suite/{name}.yml", f"suites/{name}.yaml"):
                if os.path.isfile(folder / misplaced):
                    return UsageError(
                        f"unknown suite {name!r}; in {folder}, move {misplaced} to suite/{name}.yaml"
                    )
        return unknown("suite", name, self.suites())

    def formats(self, observer: Observer) -> Iterator[Format]:
        """Yields installed formats, then the documents of the user's suites, importing each in its turn."""
        for target in plugins.format_targets().values():
            yield from _if_loadable(plugins.load_format, target, observer)
        for suite in self.suites():
            yield from _if_loadable(self.document_of, suite, observer)

    def document_of(self, suite: str) -> Format | None:
        """It is looked up by the suite's name, so that a result file never says which module is imported."""
        path = self.suites().get(suite)
        target = peek(path).get("document") if path else None
        return plugins.load_format(str(target), self.import_paths) if target else None


def _if_loadable(load: Callable[[str], Format | None], name: str, observer: Observer) -> list[Format]:
    """One broken plugin must not hide the formats after it."""
    try:
        return [loaded] if (loaded := load(name)) else []
    except UsageError as error:
        observer.warn(Kind.UNLOADABLE(what=f"the format {name}", reason=describe(error.__cause__ or error)))
        return []


def find_catalog(config_dir: str | None) -> Catalog:
    folders = [Path("conf").absolute()] if Path("conf").is_dir() else []
    if config_dir is not None:
        if not Path(config_dir).is_dir():
            raise UsageError(f"--config-dir {config_dir} is not a folder")
        folders.insert(0, Path(config_dir).resolve())
    return Catalog(folders)


def peek(suite_file: Path) -> dict[str, Any]:
    """Returns a suite's own keys without Hydra. A broken file has none, and `run` says what is wrong."""
    import yaml

    try:
        content = yaml.safe_load(suite_file.read_bytes())
    except (OSError, yaml.YAMLError):
        return {}
    return content if isinstance(content, dict) else {}
