"""Makes sure that no worker or build, and nothing that they started, outlives its use.

Workers and their descendants carry a mark in their environment. That finds even those that left
the process group and lost their parent, and works alike on every system. On Linux the mark is also in a
resource limit, which a child inherits even if it is given an environment of its own. The reaper is a small
process that waits for the engine's end, SIGKILL included, and then kills whatever is marked.
"""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

_IMPORT_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
MARK_VARIABLE = "BENCHCTL_WORKER"
# This is RLIMIT_LOCKS, which Linux has ignored since version 2.4.25, so that any value is harmless.
_MARK_LIMIT = 10
# The limit holds the first digits of an experiment's mark, and below them the serial number of a worker.
_MARK_DIGITS, _SERIAL_BITS = 9, 26
SCHEDULER_SIGNALS = ("SIGTERM", "SIGHUP", "SIGINT", "SIGUSR1", "SIGUSR2")
"""A scheduler, or a system that shuts down, sends these to every process of a job."""
OWN_GROUP: dict[str, Any] = (
    {"creationflags": 0x200} if sys.platform == "win32" else {"start_new_session": True}
)
"""With these options of Popen, Ctrl-C reaches the engine alone. The flag is CREATE_NEW_PROCESS_GROUP."""


def python_command(python: str, module: str, function: str) -> list[str]:
    """Returns a command that runs a function of this copy of benchctl, whatever folder it starts in."""
    code = (
        "import sys; sys.path[:] = [sys.argv[1], *filter(None, sys.path)]; import benchctl; del sys.path[0]; "
        f"from benchctl.{module} import {function}; {function}()"
    )
    return [python, "-c", code, _IMPORT_ROOT]


@contextmanager
def guarding() -> Iterator[str]:
    """Gives a new mark. If this process ends before the block does, whatever bears the mark is killed."""
    import subprocess

    command = [*python_command(sys.executable, "common.reaper", "stand_guard"), mark := os.urandom(6).hex()]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0, **OWN_GROUP
    ) as reaper:
        yield mark
        with suppress(OSError):
            assert reaper.stdin
            reaper.stdin.write(b".")


def mark_limit(pid: int, name: str) -> None:
    """Marks a process that has started nothing yet. Where the system refuses, the variable has to do."""
    if sys.platform == "linux":
        import resource

        with suppress(OSError, ValueError):
            resource.prlimit(pid, _MARK_LIMIT, (_limits_of(name)[0], resource.prlimit(pid, _MARK_LIMIT)[1]))


def _limits_of(mark_prefix: str) -> range:
    """Returns the values of the limit for one worker, as in `mark-3.`, or for all that have the mark."""
    mark, _, serial = mark_prefix.removesuffix(".").partition("-")
    first = (1 << 62) + (int(mark[:_MARK_DIGITS], 16) << _SERIAL_BITS) + int(serial or 0)
    return range(first, first + (1 if serial else 1 << _SERIAL_BITS))


def _has_marked_limit(pid: int, mark_prefix: str) -> bool:
    if sys.platform == "linux":
        import resource

        with suppress(OSError, ValueError):
            return pid > 0 and resource.prlimit(pid, _MARK_LIMIT)[0] in _limits_of(mark_prefix)
    return False


def kill_marked(mark_prefix: str, older_pids: frozenset[int] = frozenset()) -> None:
    """Skips `older_pids`, because looking at every process of a busy machine takes longer than a trial."""
    import psutil

    killed: set[psutil.Process] = set()
    while True:  # A marked process may have started another during the search.
        marked = set()
        for pid in set(psutil.pids()) - older_pids:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if _has_marked_limit(pid, mark_prefix) or process.environ().get(MARK_VARIABLE, "").startswith(
                    mark_prefix
                ):
                    marked |= {process, *process.children(recursive=True)}
        if marked <= killed:
            return
        for process in marked - killed:
            with suppress(psutil.Error):
                process.kill()
        killed |= marked


def stand_guard() -> None:
    """Runs as the reaper, and waits on its standard input, which closes when the engine ends."""
    for name in SCHEDULER_SIGNALS:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    if not os.read(0, 1):  # A byte means that the engine has tidied up itself.
        kill_marked(sys.argv[-1])
