"""Finds suites, backends and formats through entry points, importing as little as it can."""

import sys
from collections.abc import Sequence
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from benchctl.common.errors import UsageError, describe


@cache
def _targets(group: str) -> dict[str, str]:
    return dict(sorted((entry.name, entry.value) for entry in entry_points(group=group)))


def backend_targets() -> dict[str, str]:
    """Returns each backend's name with its `module:class`, which only a worker imports."""
    return _targets("benchctl.backends")


def format_targets() -> dict[str, str]:
    return _targets("benchctl.formats")


def suite_folders() -> list[Path]:
    """Returns the config folders of installed packages."""
    folders = map(package_folder, dict.fromkeys(_targets("benchctl.suites").values()))
    return [folder for folder in folders if folder]


def package_folder(package: str) -> Path | None:
    """Returns where a package lies. Its parents stay unimported, since they may well import torch."""
    top, *inner = package.split(".")
    spec = find_spec(top)
    locations = (spec and spec.submodule_search_locations) or ()
    return next(filter(Path.is_dir, (Path(location, *inner) for location in locations)), None)


def load_format(target: str, import_paths: Sequence[str] = ()) -> Any:
    """Returns the Format that `target` names. A class is instantiated, and anything else is used as it is."""
    kept_path, kept_flag = sys.path[:], sys.dont_write_bytecode
    sys.path[:0] = import_paths
    sys.dont_write_bytecode = kept_flag or bool(import_paths)  # The user's folder stays clean.
    try:
        named = resolve_name(target)
        return named() if isinstance(named, type) else named
    except Exception as error:
        raise UsageError(f"cannot load the format {target}: {describe(error)}") from error
    finally:
        sys.path[:], sys.dont_write_bytecode = kept_path, kept_flag
