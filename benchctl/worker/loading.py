"""Imports the user's code in a worker."""

from __future__ import annotations

import os
import sys

from benchctl.common.errors import UsageError, unknown
from benchctl.common.protocol import Imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_user_folders: list[str] = []
_scratch_folders: list[str] = []
_reported_modules: set[str] = set()


def add_import_paths(paths: list[str], scratch: str | None) -> None:
    """Makes the user's folders importable, without leaving a __pycache__ in them.

    Installed packages keep their caches, also in a virtual environment below one of these folders.
    """
    _add_folders(paths)
    if scratch:
        _scratch_folders.append(scratch)
    # This module uses the frozen modules behind importlib, because they are loaded already.
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader
    write_cache = loader.set_data

    def write_where_allowed(self: object, path: str, data: bytes, **options: object) -> None:
        if may_hold_caches(path):
            write_cache(self, path, data, **options)

    loader.set_data = write_where_allowed


def may_hold_caches(path: str) -> bool:
    return not is_user_file(path) or path.startswith(tuple(_scratch_folders))


def is_user_file(path: str) -> bool:
    return path.startswith(tuple(_user_folders)) and "site-packages" not in path


class FirstPaths:
    """This import hook finds a side's code first, so that the working directory cannot hide it."""

    def __init__(self, paths: list[str]) -> None:
        self._paths = paths

    def find_spec(self, name: str, parent_path: object, target: object = None) -> Any:
        finder = sys.modules["_frozen_importlib_external"].PathFinder
        spec = None if parent_path else finder.find_spec(name, self._paths)
        return spec if spec and spec.origin else None


class LentPackages:
    """This import hook finds some packages in benchctl's own environment, and no others that lie there."""

    def __init__(self, folders: dict[str, str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, parent_path: object, target: object = None) -> Any:
        finder = sys.modules["_frozen_importlib_external"].PathFinder
        return finder.find_spec(name, [self._folders[name]]) if name in self._folders else None


def lend_packages(folders: dict[str, str]) -> None:
    """A project's own copy wins, but for that of asv_runner, whose versions differ in what benchctl calls."""
    sys.meta_path.insert(0, LentPackages({name: folders[name] for name in folders.keys() & {"asv_runner"}}))
    sys.meta_path.append(LentPackages(folders))


def add_last_resort(folder: str) -> None:
    """Makes a folder importable after all others, so that it cannot hide an installed package."""
    sys.path.append(folder)
    _user_folders.append(os.path.join(folder, ""))


def _add_folders(paths: list[str]) -> None:
    sys.path[:0] = paths
    _user_folders.extend(os.path.join(path, "") for path in paths)


def imports(preloadable: list[str]) -> Imports:
    """Returns the files of the modules that have been imported since the last call."""
    # `__dict__` is read, because a lazy module would load something if asked for an attribute it lacks.
    files = {
        name: getattr(module, "__dict__", {}).get("__file__")
        for name, module in list(sys.modules.items())
        if name not in _reported_modules
    }
    _reported_modules.update(files)
    return Imports(
        files={name: os.path.realpath(file) for name, file in files.items() if type(file) is str},
        standard_library=os.path.realpath(os.path.dirname(os.__file__)),
        preloadable=preloadable,
    )


def pad_heap() -> list[bytes]:
    """Shifts where later objects will lie, by a random amount in each of the allocator's size classes.

    An edit with no effect can move objects across cache lines, by the same amount in every process.
    Padding turns that bias into noise between processes, which the interval accounts for.
    """
    *counts, high, low = os.urandom(32)
    small = [bytes(16 * size_class + 1) for size_class, count in enumerate(counts) for _ in range(count // 4)]
    return [*small, bytes(512 + 256 * high + low)]


def split_reference(reference: str) -> tuple[str, str]:
    """Splits `folder/file.py:Name`, `module:Name` or `module.Name` into the place and the name."""
    place, _, name = reference.rpartition(":" if ":" in reference else ".")
    return place, name


def resolve(reference: str) -> Any:
    """Imports the file or module that the reference names, and returns the object in it."""
    place, name = split_reference(reference)
    is_file = ":" in reference and place.endswith(".py")
    value = module = import_file(place) if is_file else _import(place)
    for attribute in name.split("."):
        if not hasattr(value, attribute):
            if is_file:
                raise unknown("function or class", name, _public_callables(module))
            where = getattr(module, "__file__", None) or "not a file of yours"
            raise UsageError(f"the module {place} ({where}) has no {name}")
        value = getattr(value, attribute)
    return value


def load_callable(reference: str, pickled: bytes | None) -> Any:
    if pickled:
        import pickle

        return pickle.loads(pickled)
    if not callable(value := resolve(reference)):
        raise UsageError(f"{reference} is neither a function nor a class")
    return value


def file_of(definition: object) -> str | None:
    """Returns the file of the module that defines a class or a function, if it has one."""
    module = sys.modules.get(getattr(definition, "__module__", ""))
    return getattr(module, "__file__", None)


def _import(name: str) -> Any:
    __import__(name)
    return sys.modules[name]


def import_file(path: str) -> Any:
    """Imports a file as part of its package, or else with its folder on the path, as a script has it."""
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
    while name in sys.modules or name in sys.stdlib_module_names:  # A time.py must not replace `time`.
        name = f"_{name}_"
    spec = sys.modules["_frozen_importlib_external"].spec_from_file_location(name, file)
    module = sys.modules[name] = sys.modules["_frozen_importlib"].module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]  # Other files would otherwise import the half that was executed.
        raise
    return module


def _public_callables(module: Any) -> list[str]:
    return [
        name
        for name, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", None) == module.__name__ and name[0] != "_"
    ]
