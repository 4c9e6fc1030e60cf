"""What this process may use of the machine. A container's limits hold, although it sees all of the host."""

import math
import os
from contextlib import suppress
from pathlib import Path

import psutil

_CONTROL_GROUPS = Path("/sys/fs/cgroup")


def physical_cores() -> list[frozenset[int]]:
    """Returns the logical processors of each core. There are none on a system that cannot assign cores."""
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    cores: dict[str, set[int]] = {}
    for processor in sorted(allowed):
        siblings = _words(Path(f"/sys/devices/system/cpu/cpu{processor}/topology/thread_siblings_list"))
        cores.setdefault("".join(siblings) or str(processor), set()).add(processor)
    return list(map(frozenset, cores.values()))[: usable_processors()]


def usable_processors() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [math.floor(int(words[0]) / int(words[1])) for words in _limits("cpu.max")]
    return max(min([count, *quotas]), 1)


def free_memory_bytes() -> int:
    own_bytes = psutil.Process().memory_info().rss
    limits = [int(words[0]) - own_bytes for words in _limits("memory.max")]
    return min([psutil.virtual_memory().available, *limits])


def _limits(name: str) -> list[list[str]]:
    """Returns the limit of this process's control group, and those of the groups around it."""
    groups = [
        Path(word.removeprefix("0::/")) for word in _words(Path("/proc/self/cgroup")) if word[:4] == "0::/"
    ]
    files = (_CONTROL_GROUPS / folder / name for group in groups for folder in (group, *group.parents))
    return [words for words in map(_words, files) if words and words[0].isdecimal()]


def _words(file: Path) -> list[str]:
    with suppress(OSError):
        return file.read_text(encoding="utf-8").split()
    return []
