"""Reads the CPU time and the memory that a worker's child processes use, whether living or ended."""

from __future__ import annotations

import os
import sys

from benchctl.common.errors import Skip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# These are columns of /proc/PID/stat, counted from after the name. Faults and ticks include children's.
_PARENT, _FAULTS, _TICKS = 1, (7, 8), (11, 12, 13, 14)


def usage() -> tuple[float, int]:
    """Returns the CPU seconds and page faults so far. `os.times` would count only reaped children."""
    cpu_s, faults = 0.0, 0
    if sys.platform != "win32":
        import resource

        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu_s, faults = ended.ru_utime + ended.ru_stime, ended.ru_minflt
    if sys.platform == "linux":
        for fields in _descendants().values():
            cpu_s += sum(int(fields[column]) for column in _TICKS) / os.sysconf("SC_CLK_TCK")
            faults += sum(int(fields[column]) for column in _FAULTS)
    elif not hasattr(os, "waitid") or has_children():
        living_s, living_faults = _usage_by_psutil()
        cpu_s, faults = cpu_s + living_s, faults + living_faults
    return cpu_s, faults


def peak_of_family(call: Callable[[], None]) -> tuple[int, str]:
    """Adds up proportional set sizes, so that a page that a fork shares is counted once."""
    from benchctl.common.polling import highest_during

    def total() -> int:
        return sum(_pss_bytes(pid) for pid in (os.getpid(), *_descendants()))

    if not (before := total()):
        raise Skip("the call uses child processes, whose memory cannot be read here")
    return highest_during(call, total) - before, "PSS of the worker and its children, polled"


def commands() -> list[tuple[str, tuple[str, ...]]]:
    """Returns the program and the arguments of each living descendant, on Linux."""
    found = []
    for pid in _descendants():
        try:
            program = os.readlink(f"/proc/{pid}/exe")
        except OSError:  # The process has ended, or belongs to another user.
            continue
        found.append((program, tuple(os.fsdecode(_read(f"/proc/{pid}/cmdline")).split("\0"))))
    return found


def has_children() -> bool:
    if not hasattr(os, "waitid"):
        return _usage_by_psutil() != (0.0, 0)
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _descendants() -> dict[int, list[bytes]]:
    if sys.platform != "linux" or not has_children():
        return {}
    stat_texts = {int(name): _read(f"/proc/{name}/stat") for name in os.listdir("/proc") if name.isdecimal()}
    stats = {pid: stat.rpartition(b")")[2].split() for pid, stat in stat_texts.items() if stat}
    descendants: dict[int, list[bytes]] = {}
    parents = {os.getpid()}
    while parents:
        children = {pid for pid, fields in stats.items() if int(fields[_PARENT]) in parents}
        parents = children - descendants.keys()
        descendants |= {pid: stats[pid] for pid in parents}
    return descendants


def _pss_bytes(pid: int) -> int:
    columns = _read(f"/proc/{pid}/smaps_rollup").partition(b"\nPss:")[2].split(None, 1)
    return 1024 * int(columns[0]) if columns else 0


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:  # The process has ended.
        return b""


def _usage_by_psutil() -> tuple[float, int]:
    try:
        import psutil

        living = [(child.cpu_times(), child.memory_info()) for child in psutil.Process().children(True)]
    except Exception:  # psutil is absent from another interpreter, or a child has just ended.
        return 0.0, 0
    faults = (getattr(memory, name, 0) for _, memory in living for name in ("pfaults", "num_page_faults"))
    return sum(times.user + times.system for times, _ in living), sum(faults)
