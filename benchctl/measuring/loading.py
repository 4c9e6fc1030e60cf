"""Imports the user's code in a worker."""

from __future__ import annotations

import os
import sys

from benchctl.errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def add_import_paths(paths: list[str], scratch: str | None) -> None:
    """Make the user's folders importable, without leaving a __pycache__ in them.

    Installed packages keep their caches, also in a virtual environment below one of these folders.
    """
    sys.path[:0] = paths
    folders = tuple(os.path.join(path, "") for path in paths)
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader  # Already loaded, unlike importlib.
    write_cache = loader.set_data

    def write_unless_users(self: object, path: str, data: bytes, **options: object) -> None:
        if not path.startswith(folders) or "site-packages" in path or (scratch and path.startswith(scratch)):
            write_cache(self, path, data, **options)

    loader.set_data = write_unless_users


def imports() -> dict[str, Any]:
    """The file of each module imported so far, and the folders of the standard library."""
    # By vars, since a lazy module would load something when asked for an attribute that it lacks.
    files = {
        name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())
    }
    return {
        "files": {name: os.path.realpath(file) for name, file in files.items() if type(file) is str},
        "libraries": [os.path.realpath(os.path.dirname(os.__file__))],
    }


def pad_heap() -> list[bytes]:
    """Shift where later objects will lie, by a random amount in each of the allocator's size classes.

    An edit with no effect can move objects across cache lines, by the same amount in every process.
    Padding turns that bias into noise between processes, which the interval accounts for.
    """
    *counts, high, low = os.urandom(32)
    small = [bytes(16 * size_class + 1) for size_class, count in enumerate(counts) for _ in range(count // 4)]
    return [*small, bytes(512 + 256 * high + low)]


def resolve(target: str) -> Any:
    """The object that `package.module.Name` or `package.module:Name` names."""
    module_name, _, name = target.rpartition(":" if ":" in target else ".")
    __import__(module_name)
    module = sys.modules[module_name]
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            where = getattr(module, "__file__", None) or "not a file of yours"
            raise UsageError(f"the module {module_name} ({where}) has no {name}")
        found = getattr(found, part)
    return found


def resolve_workload(target: str) -> Any:
    found = resolve(target)
    if not callable(found):
        raise UsageError(f"{target} is not a class")
    for method in ("setup", "run"):
        if isinstance(found, type) and not callable(getattr(found, method, None)):
            raise UsageError(f"{target} has no {method} method; a workload needs setup(backend) and run()")
    return found
