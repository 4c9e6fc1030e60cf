"""Finds the cases whose first call does the work, which later calls then look up or find done."""

from statistics import median

from benchctl.analysis.summary import Summary
from benchctl.common.notices import Kind
from benchctl.common.records import Trial

METRIC = "first_call_seconds"

# Cold caches alone can make a first call slow by up to this much.
_MIN_FIRST_CALL_S = 1e-3
# A first call is suspect if it takes this many times as long as later ones, for no known reason.
_SLOW_FIRST_CALL_FACTOR = 10
# A call this short only looks a result up, so it is suspect even after a first call that imported modules.
_LOOKUP_S = 5e-6
# A first call is excused this long for each new byte, since a page fault in a virtual machine can take 10 us.
_NEW_BYTE_S = 2.5e-9


def is_the_work(summary: Summary) -> bool:
    """Most trials have to show it, because any one first call may have been interrupted."""
    return bool(summary.good_trials) and median(map(did_the_work, summary.good_trials)) > 0.5


def did_the_work(trial: Trial) -> bool:
    """Compiling, importing and touching new pages also slow a first call, so those are ruled out first."""
    if any(map(Kind.CACHED.matches, trial.notices or ())):
        return True
    if trial.conditions.get("has_compiler", True) or trial.device_memory:
        return False
    first_s, later_s = trial.first_call_seconds or 0, trial.wall_seconds or 0
    if later_s < _LOOKUP_S and first_s > _MIN_FIRST_CALL_S:
        return True
    new_bytes = (trial.host_memory and trial.host_memory.first_call_bytes) or 0
    explained_s = new_bytes * _NEW_BYTE_S + trial.conditions.get("first_use_s", 0)
    unexplained_s: float = 0 if trial.conditions.get("first_call_imports") else first_s - explained_s
    return unexplained_s > max(_MIN_FIRST_CALL_S, _SLOW_FIRST_CALL_FACTOR * later_s)
