"""Imports the user's code in a worker."""

from __future__ import annotations

import os
import sys

from benchctl.common.errors import UsageError, unknown
from benchctl.common.protocol import Imports
from benchctl.common.target import Target

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from benchctl.common.protocol import Load
    from benchctl.worker.sources import Source

_users_folders: list[str] = []
_scratch_folders: list[str] = []
_listed: set[str] = set()


def add_import_paths(paths: list[str], scratch: str | None) -> None:
    """Make the user's folders importable, without leaving a __pycache__ in them.

    Installed packages keep their caches, also in a virtual environment below one of these folders.
    """
    _add_folders(paths)
    _scratch_folders.extend([scratch] if scratch else [])
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader  # Already loaded, unlike importlib.
    write_cache = loader.set_data

    def write_unless_users(self: object, path: str, data: bytes, **options: object) -> None:
        if may_hold_caches(path):
            write_cache(self, path, data, **options)

    loader.set_data = write_unless_users


def may_hold_caches(path: str) -> bool:
    is_users = path.startswith(tuple(_users_folders)) and "site-packages" not in path
    return not is_users or path.startswith(tuple(_scratch_folders))


class FirstPaths:
    """An import hook for the code that a side asked for, which the working directory must not hide."""

    def __init__(self, paths: list[str]) -> None:
        self._paths = paths

    def find_spec(self, name: str, parent_path: object, target: object = None) -> Any:
        finder = sys.modules["_frozen_importlib_external"].PathFinder
        spec = None if parent_path else finder.find_spec(name, self._paths)
        return spec if spec and spec.origin else None


def _add_folders(paths: list[str]) -> None:
    sys.path[:0] = paths
    _users_folders.extend(os.path.join(path, "") for path in paths)


def imports(preloadable: list[str]) -> Imports:
    # By vars, since a lazy module would load something when asked for an attribute that it lacks.
    files = {
        name: getattr(module, "__dict__", {}).get("__file__")
        for name, module in list(sys.modules.items())
        if name not in _listed
    }
    _listed.update(files)
    return Imports(
        files={name: os.path.realpath(file) for name, file in files.items() if type(file) is str},
        standard_library=os.path.realpath(os.path.dirname(os.__file__)),
        preloadable=preloadable,
    )


def pad_heap() -> list[bytes]:
    """Shift where later objects will lie, by a random amount in each of the allocator's size classes.

    An edit with no effect can move objects across cache lines, by the same amount in every process.
    Padding turns that bias into noise between processes, which the interval accounts for.
    """
    *counts, high, low = os.urandom(32)
    small = [bytes(16 * size_class + 1) for size_class, count in enumerate(counts) for _ in range(count // 4)]
    return [*small, bytes(512 + 256 * high + low)]


def resolve(text: str) -> Any:
    target = Target(text)
    found = module = import_file(target.place) if target.is_file else _import(target.place)
    for part in target.name.split("."):
        if not hasattr(found, part):
            if target.is_file:
                raise unknown("function or class", target.name, _own_callables(module))
            where = getattr(module, "__file__", None) or "not a file of yours"
            raise UsageError(f"the module {target.place} ({where}) has no {target.name}")
        found = getattr(found, part)
    return found


def _import(name: str) -> Any:
    __import__(name)
    return sys.modules[name]


def import_file(path: str) -> Any:
    """A file in a package is imported as part of it. Any other sees its own folder, as a script does."""
    if not os.path.isfile(path):
        raise UsageError(f"there is no file {path}")
    file = os.path.realpath(path)
    root, stem = os.path.split(file.removesuffix(".py"))
    packages: list[str] = []
    while os.path.isfile(os.path.join(root, "__init__.py")) and os.path.basename(root).isidentifier():
        root, package = os.path.split(root)
        packages.insert(0, package)
    _add_folders([root])
    name = ".".join([*packages, stem.replace(".", "_")]).removesuffix(".__init__")
    if packages:
        _import(".".join(packages))
    if getattr(sys.modules.get(name), "__file__", None) == file:
        return sys.modules[name]
    while name in sys.modules or name in sys.stdlib_module_names:  # A file called time.py, say.
        name = f"_{name}_"
    spec = sys.modules["_frozen_importlib_external"].spec_from_file_location(name, file)
    module = sys.modules[name] = sys.modules["_frozen_importlib"].module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]  # Or its neighbours would import what there is of it.
        raise
    return module


def _own_callables(module: Any) -> list[str]:
    return [
        name
        for name, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", None) == module.__name__ and name[0] != "_"
    ]


def with_source(load: Load, serve: Callable[[Source], None]) -> None:
    assert load.target
    if load.target["kind"] == "paths":
        _import("benchctl.worker.sources.found").with_found(load, serve)
    elif load.target["kind"] == "command":
        serve(_import("benchctl.worker.sources.command").CommandSource(load))
    else:
        serve(source_of(load.target["reference"], load.pickled))


def source_of(target: str, pickled: bytes | None = None) -> Source:
    found = _import("pickle").loads(pickled) if pickled else resolve(target)
    if not callable(found):
        raise UsageError(f"{target} is neither a function nor a class")
    if not isinstance(found, type):
        from benchctl.worker.sources.functions import FunctionSource

        return FunctionSource(found, Target(target).name)
    from benchctl.worker.sources.classes import ClassSource

    for method in ("setup", "run"):
        if not callable(getattr(found, method, None)):
            raise UsageError(f"{target} has no {method} method; a workload needs setup(backend) and run()")
    return ClassSource(found)
