"""The versions of the installed packages that a workload imported, in whichever interpreter it ran."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_INSTALLED = ("site-packages", "dist-packages")
# These are benchctl's own, or are imported into every process by a start-up hook.
_NOT_THE_WORKLOADS = ("benchctl", "__editable__", "_distutils_hack", "_virtualenv")


def package_versions(module_files: Mapping[str, str]) -> dict[str, str]:
    """importlib.metadata would read every package's list of files, which takes longer than a short run."""
    versions: dict[str, str] = {}
    for module, file in module_files.items():
        top, parts = module.partition(".")[0], Path(file).parts if "-packages" in file else ()
        is_top = top == module or (top not in module_files and module.rpartition(".")[0] not in module_files)
        depth = max((at for at, part in enumerate(parts) if part in _INSTALLED), default=None)
        if is_top and depth is not None and not top.startswith(_NOT_THE_WORKLOADS):
            folder = Path(*parts[: depth + 1])
            if record := _owner(folder, top, "/".join(parts[depth + 1 :])):
                name, _, version = record.removesuffix(".dist-info").partition("-")
                versions[name.lower().replace("_", "-")] = version
    return dict(sorted(versions.items()))


def _owner(folder: Path, top: str, file: str) -> str | None:
    with suppress(OSError):
        records = [name for name in os.listdir(folder) if name.endswith(".dist-info")]
        for record in sorted(records, key=lambda name: top.lower() not in name.lower()):
            with suppress(OSError):
                if f"\n{file},".encode() in b"\n" + (folder / record / "RECORD").read_bytes():
                    return record
    return None
