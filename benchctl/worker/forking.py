"""Tells whether a fork of this process would work as the process itself does."""

import os
import sys
import threading


def is_fork_safe() -> bool:
    """A fork cannot use a GPU that its parent has touched, and gets none of its threads."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return False
    open_files = (os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd"))
    return not any("/dev/nvidia" in path for path in open_files)
