"""Reads the two keys of asv.conf.json that say where a project's benchmarks and its package lie."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchctl.common.errors import UsageError

_NAMES = ("asv.conf.json", "asv.conf.jsonc")


@dataclass(frozen=True)
class AsvConfig:
    benchmark_folder: Path
    repo_subdir: Path | None
    """The project lies here, relative to the repository."""


def find_asv_config(paths: Sequence[str]) -> AsvConfig | None:
    """Returns the config whose benchmarks the paths belong to."""
    for path in (Path(path).resolve() for path in paths):
        for config in asv_configs_in([path, *path.parents]):
            if path.is_relative_to(config.benchmark_folder) or config.benchmark_folder.is_relative_to(path):
                return config
    return None


def asv_configs_in(folders: Iterable[Path]) -> Iterable[AsvConfig]:
    return (_read(folder / name) for folder in folders for name in _NAMES if (folder / name).is_file())


def _read(file: Path) -> AsvConfig:
    import json5  # asv allows comments in its config.

    try:
        config = json5.loads(file.read_text(encoding="utf-8-sig"))
        subdir = config.get("repo_subdir")
        return AsvConfig(
            (file.parent / (config.get("benchmark_dir") or "benchmarks")).resolve(), subdir and Path(subdir)
        )
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"cannot read {file}: {error}") from error
