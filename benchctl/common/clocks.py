"""The real clocks. freezegun swaps those of `time` in every module's globals, but not in a class."""

import sys
import time


class Clock:
    wall = time.perf_counter
    process = time.process_time
    thread = time.thread_time
    cpu_tick_s = 1 / 64 if sys.platform == "win32" else 0.0
    """The step in which the last two advance."""
