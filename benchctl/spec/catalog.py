"""The suites and formats within reach: under --config-dir, in ./conf, or installed."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchctl.common.errors import UsageError, describe, unknown
from benchctl.common.notices import Kind
from benchctl.common.observer import Observer
from benchctl.common.workload import Format
from benchctl.spec import plugins


@dataclass(frozen=True)
class Catalog:
    own_folders: list[Path]
    """The user's config folders. A suite in one of them wins over an installed one of the same name."""
    callers_paths: Sequence[str] = ()
    """Where a program that uses the library imports from."""
    pickled: Mapping[str, bytes] = field(default_factory=dict)
    """The targets that it has handed over, which no worker could import."""

    @property
    def folders(self) -> list[Path]:
        return list(dict.fromkeys([*self.own_folders, *plugins.suite_folders()]))

    @property
    def import_paths(self) -> list[str]:
        parents = (folder.parent for folder in self.own_folders)
        return list(dict.fromkeys(map(str, [*parents, Path.cwd(), *self.callers_paths])))

    def suites(self) -> dict[str, Path]:
        found: dict[str, Path] = {}
        for folder in self.folders:
            for path in sorted((folder / "suite").rglob("*.yaml")):
                found.setdefault(path.relative_to(folder / "suite").with_suffix("").as_posix(), path)
        return found

    def no_such_suite(self, name: str) -> UsageError:
        for folder in self.own_folders:
            for misplaced in (f"suite/{name}.yml", f"suites/{name}.yaml"):
                if os.path.isfile(folder / misplaced):
                    return UsageError(
                        f"unknown suite {name!r}; in {folder}, move {misplaced} to suite/{name}.yaml"
                    )
        return unknown("suite", name, self.suites())

    def formats(self, observer: Observer) -> Iterator[Format]:
        """Installed formats, then the documents of the user's suites. Each is imported in its turn."""
        for target in plugins.format_targets().values():
            yield from _if_loadable(plugins.load_format, target, observer)
        for suite in self.suites():
            yield from _if_loadable(self.document_of, suite, observer)

    def document_of(self, suite: str) -> Format | None:
        """Looked up by the suite's name. A result file never gets to say which module is imported."""
        path = self.suites().get(suite)
        target = peek(path).get("document") if path else None
        return plugins.load_format(str(target), self.import_paths) if target else None


def _if_loadable(load: Callable[[str], Format | None], name: str, observer: Observer) -> list[Format]:
    """One broken plugin must not hide the formats after it."""
    try:
        return [found] if (found := load(name)) else []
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
    """A suite's own keys, without Hydra. A broken file has none; `run` says what is wrong with it."""
    import yaml

    try:
        content = yaml.safe_load(suite_file.read_bytes())
    except (OSError, yaml.YAMLError):
        return {}
    return content if isinstance(content, dict) else {}
