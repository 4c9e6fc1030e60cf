"""The request with which a worker loads a side's target."""

import hashlib
import os
from functools import cache

import msgspec

from benchctl.common.protocol import Load
from benchctl.engine.launch.pool import WorkerPool
from benchctl.engine.tuning import START_TIMEOUT_S
from benchctl.sides.side import Side
from benchctl.spec.plugins import backend_targets, package_folder

# A worker borrows these from benchctl's own environment, so that a project need not install them.
_LENT_PACKAGES = ("asv_runner", "pympler", "array_api_compat", "psutil", "json5")


def load_request(
    side: Side, pool: WorkerPool, backend: str, device: str | None, is_interleaved: bool = False
) -> Load:
    return Load(
        backend=backend_targets()[backend],
        device=device,
        import_paths=list(side.env.import_paths),
        first_paths=list(side.env.first_paths),
        target=msgspec.to_builtins(side.target, builtin_types=[bytes]),
        scratch=side.env.scratch,
        shared_folder=os.path.join(pool.folder, side.name),
        lent_packages=_lent_packages(backend_targets()[backend].partition(".")[0]),
        in_turns=is_interleaved,
        extensions_name=_extensions_name(side)
        if any(side.file != first.file for first in pool.sides[:1])
        else None,
    )


def _extensions_name(side: Side) -> str:
    """The name is the same in the next command, which then finds the build."""
    place = os.path.abspath(str(side.spec.target).rpartition(":")[0])
    identity = repr((place, side.spec.revision and side.name, side.interpreter.path))
    return f"benchctl-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"


@cache
def _lent_packages(backend_package: str) -> dict[str, str]:
    folders = {name: package_folder(name) for name in (*_LENT_PACKAGES, backend_package)}
    return {name: str(folder.parent) for name, folder in folders.items() if folder}


def start_timeout_s(side: Side) -> float:
    return max(side.keys.timeout_s, START_TIMEOUT_S)
