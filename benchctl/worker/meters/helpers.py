"""Tells whether a workload's own threads or children were at work, and may have kept it from a core."""

from benchctl.common.clocks import Clock
from benchctl.worker.meters import children

# Other threads that compute for less than this share of the time cannot have kept the worker waiting long.
_MAX_HELPERS_SHARE = 0.02


class Helpers:
    def __init__(self) -> None:
        self._threads_before_s, self._children_before = other_threads_s(), children.usage()

    def were_idle(self, during_s: float) -> bool:
        if children.has_children() or children.usage() != self._children_before:
            return False
        return other_threads_s() - self._threads_before_s <= _MAX_HELPERS_SHARE * during_s


def other_threads_s() -> float:
    return Clock.process() - Clock.thread()
