"""The real clocks. freezegun swaps those of `time` in every module's globals, but not in a class."""

import time


class Clock:
    wall = time.perf_counter
    process = time.process_time
    thread = time.thread_time
