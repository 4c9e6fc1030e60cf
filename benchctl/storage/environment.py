"""What a run records of the machine and the software."""

import os
import platform
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

import benchctl

THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("NUMBA_NUM_THREADS", "NUMEXPR_NUM_THREADS", "RAYON_NUM_THREADS", "BLIS_NUM_THREADS"),
)
# Only variables on this list are stored, because any other may hold a secret.
_STORED_VARIABLES = (
    *THREAD_VARIABLES,
    "OMP_PROC_BIND",
    *("CUDA_VISIBLE_DEVICES", "CUDA_LAUNCH_BLOCKING", "CUPY_TF32", "NVIDIA_TF32_OVERRIDE"),
)


def capture(devices: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {
        "benchctl": benchctl.__version__,
        "host": platform.node(),
        "os": f"{platform.system()} {platform.release()} {platform.machine()}",
        "cpu": _cpu_model(),
        "cores": len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
        "memory_bytes": psutil.virtual_memory().total,
        "python": f"{platform.python_implementation()} {platform.python_version()}",
        "variables": stored_variables(os.environ),
        "git_commit": _output("git", "rev-parse", "--verify", "HEAD"),
        "git_dirty": _has_uncommitted_changes(),
        "devices": list(devices),
    }


def stored_variables(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: variables[name] for name in _STORED_VARIABLES if name in variables}


def _has_uncommitted_changes() -> bool | None:
    changes = _output("git", "--no-optional-locks", "status", "--porcelain", "--untracked-files=no")
    return None if changes is None else bool(changes)


def _cpu_model() -> str | None:
    if sys.platform == "darwin":
        return _output("sysctl", "-n", "machdep.cpu.brand_string")
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or None


def _output(*command: str) -> str | None:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=10).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return None
