"""The request with which a worker loads a side's target."""

import os

import msgspec

from benchctl.common.protocol import Load
from benchctl.engine.launch.pool import WorkerPool
from benchctl.engine.tuning import START_TIMEOUT_S
from benchctl.sides.side import Side
from benchctl.spec.plugins import backend_targets, package_folder
from benchctl.spec.targets import CallableTarget, PathsTarget

# A worker borrows these from benchctl's own environment. Both are pure Python, so any interpreter will do.
_LENT_PACKAGES = ("asv_runner", "pympler")


def load_request(
    side: Side, pool: WorkerPool, backend: str, device: str | None, is_interleaved: bool = False
) -> Load:
    target = side.target
    lent = filter(None, map(package_folder, _LENT_PACKAGES)) if isinstance(target, PathsTarget) else ()
    fields = msgspec.to_builtins(target, builtin_types=[bytes])
    return Load(
        backend=backend_targets()[backend],
        device=device,
        import_paths=list(side.env.import_paths),
        first_paths=list(side.env.first_paths),
        target={name: value for name, value in fields.items() if name != "pickled"},
        pickled=target.pickled if isinstance(target, CallableTarget) else None,
        scratch=side.env.scratch,
        shared_folder=os.path.join(pool.folder, side.name),
        spare_paths=[str(folder.parent) for folder in lent],
        in_turns=is_interleaved,
    )


def start_timeout_s(side: Side) -> float:
    return max(side.keys.timeout_s, START_TIMEOUT_S)
