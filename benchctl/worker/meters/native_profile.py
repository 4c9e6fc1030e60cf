"""Asks py-spy in which compiled functions a workload's time goes."""

import ctypes
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

from benchctl.common.clocks import Clock
from benchctl.common.errors import describe
from benchctl.worker.sampler import Sampler

# A look at a worker's deep stack takes a millisecond or more, so more looks would leave it no time to run.
_LOOKS_PER_S, _WATCHED_S = 250, 0.3
_PR_SET_PTRACER = 0x59616D61
_FRAME = re.compile(r"(.*?)(?: \(([^()]*)\))?")
_TIMED = Sampler.time_batch.__code__
# Only the newer versions of py-spy put a method's class before its name.
_TIMED_FRAMES = {
    (name, os.path.basename(_TIMED.co_filename)) for name in (_TIMED.co_name, _TIMED.co_qualname)
}


def has_extension_modules() -> bool:
    """Those of the standard library do not count, since every process has them."""
    others = (module for name, module in list(sys.modules.items()) if name not in sys.stdlib_module_names)
    files = (getattr(module, "__dict__", {}).get("__file__") for module in others)
    return any(str(file).endswith(tuple(EXTENSION_SUFFIXES)) for file in files)


def native_fields(program: str, sampler: Sampler, call_s: float) -> dict[str, Any]:
    """py-spy stops the process for each look, so it watches further calls, which count for nothing else."""
    try:
        leaves = _leaves_in(_record(program, sampler))
    except Exception as error:
        return {"native_profile_reason": describe(error).splitlines()[0]}
    if not (total := leaves.total()):
        return {"native_profile_reason": "py-spy saw none of the calls"}
    stacks = [{"stack": [leaf], "seconds": call_s * count / total} for leaf, count in leaves.items() if leaf]
    return {"native_profile": stacks}


def _record(program: str, sampler: Sampler) -> str:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "stacks")
        words = [program, "record", "--native", "--idle", "--nolineno", "--format=raw"]
        words += [f"--rate={_LOOKS_PER_S}", f"--pid={os.getpid()}", f"--output={file}"]
        # Most Linuxes let a process look only into its own children, and those of the process named here.
        ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(os.getpid()))
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as spy:
            assert spy.stdout
            try:
                if b"Sampling" not in (greeting := spy.stdout.readline()):
                    raise RuntimeError(f"py-spy said: {greeting.decode(errors='replace').strip()}")
                # This thread's own clock stands still while py-spy holds it, as when it loads symbols.
                until = Clock.thread() + _WATCHED_S
                while Clock.thread() < until:
                    sampler.sample()
            finally:
                spy.send_signal(signal.SIGINT)
                spy.communicate()
        return file.read_text(errors="replace")


def _leaves_in(recorded: str) -> Counter[tuple[str, str] | None]:
    """Counts the looks at timed calls by their innermost compiled function with a name, or else as None."""
    leaves = Counter[tuple[str, str] | None]()
    for line in recorded.splitlines():
        stack, _, count = line.rpartition(" ")
        matches = filter(None, map(_FRAME.fullmatch, stack.split(";")))
        frames = [(match[1], os.path.basename(match[2] or "")) for match in matches]
        if _TIMED_FRAMES.intersection(frames):
            name, file = next(frame for frame in reversed(frames) if not frame[0].startswith("0x"))
            is_python = file.endswith((".py", ">"))
            leaves[None if is_python else (name, file)] += int(count)
    return leaves
