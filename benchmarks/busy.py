"""Makes the cores that this process may use as crowded as a shared runner's."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

PROCESSES_PER_CORE = 2
# A spinning process ends with its parent, so that a benchmark which is killed leaves none behind.
_SPIN = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): sum(range(100_000))"


@contextmanager
def busy_host():
    """Each process has a session of its own, since Linux may share the cores out between sessions."""
    command = [sys.executable, "-c", _SPIN, str(os.getpid())]
    with ExitStack() as stack:
        for _ in range(PROCESSES_PER_CORE * len(os.sched_getaffinity(0))):
            spinner = stack.enter_context(subprocess.Popen(command, start_new_session=True))
            stack.callback(spinner.kill)
        yield
