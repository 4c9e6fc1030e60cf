"""What a project says about its benchmarks, so that a command needs no arguments."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchctl.common.errors import UsageError
from benchctl.spec.asv_config import asv_configs_in

_USUAL_FOLDERS = ("benchmarks", "bench")


@dataclass(frozen=True)
class ProjectConfig:
    file: Path | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)


def folders_up_to_root() -> list[Path]:
    """Returns the working directory and its parents, up to the root of the repository or of the project."""
    folders = [Path.cwd(), *Path.cwd().parents]
    for marks in ((".git",), ("pyproject.toml", "setup.py", "benchctl.toml")):
        for count, folder in enumerate(folders, start=1):
            if any((folder / mark).exists() for mark in marks):
                return folders[:count]
    return folders[:1]


def find_project_config() -> ProjectConfig:
    """The nearest config counts, so that each package of a workspace may have its own."""
    for folder in folders_up_to_root():
        own_file, shared_file = folder / "benchctl.toml", folder / "pyproject.toml"
        # A fault in a pyproject.toml that does not mention benchctl is the installer's to report.
        is_mentioned = shared_file.is_file() and b"benchctl" in shared_file.read_bytes().replace(b"\0", b"")
        table = _table_in(_read(shared_file), shared_file) if is_mentioned else None
        if own_file.is_file() and table is not None:
            raise UsageError(f"both {own_file} and [tool.benchctl] in pyproject.toml exist; keep one of them")
        if own_file.is_file():
            return ProjectConfig(own_file, _read(own_file))
        if table is not None:
            return ProjectConfig(shared_file, table)
    return ProjectConfig()


def usual_benchmark_folder() -> Path | None:
    """Many projects keep asv's config in a folder of its own, such as asv_bench."""
    for folder in folders_up_to_root():
        inner = sorted({file.parent for file in folder.glob("[!.]*/asv.conf.json*")})
        declared = (config.benchmark_folder for config in asv_configs_in([folder, *inner]))
        for candidate in (*declared, *(folder / name for name in _USUAL_FOLDERS)):
            if candidate.is_dir():
                return candidate
    return None


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise UsageError(f"cannot read {file}: TOML must be saved as UTF-8") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {file}: {error}") from error


def _table_in(pyproject: Mapping[str, Any], file: Path) -> Mapping[str, Any] | None:
    table = pyproject.get("tool", {}).get("benchctl")
    if not isinstance(table, Mapping | None):
        raise UsageError(f"in {file}, tool.benchctl must be a table, written [tool.benchctl]")
    return table
