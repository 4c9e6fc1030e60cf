"""Keeps the real clocks in a class, because freezegun replaces those in every module's globals."""

import sys
import time


class Clock:
    wall = time.perf_counter
    process = time.process_time
    thread = time.thread_time
    cpu_tick_s = 1 / 64 if sys.platform == "win32" else 0.0
    """The process and thread clocks advance in steps of this length, which matters only on Windows."""
