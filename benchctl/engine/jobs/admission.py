"""Decides which cases may be measured in company (at the same time as others), and in how many jobs."""

import time
from collections.abc import Callable, Mapping
from statistics import median_low

from benchctl.common.protocol import Finished, Ready
from benchctl.engine import machine, tuning
from benchctl.engine.brief_runs import begin_briefly, finish_together, with_progress
from benchctl.engine.designs.pair import Pair
from benchctl.engine.matching import Match
from benchctl.engine.round_workers import RoundWorkers

# A process remembers only its highest peak. So it is replaced once a case has raised that by this factor.
_PEAK_GROWTH = 1.25
# A library's idle threads spin this long after an import or an earlier case, and would seem at work.
_SPINNING_S = 0.2


def admitted(
    matches: Mapping[int, Match], workers: RoundWorkers, job_count: int, say: Callable[[str], None]
) -> tuple[list[int], int]:
    """Returns the positions of the cases that keep to one core, and how many jobs fit into the memory.

    The cases run here on the whole machine. On a job's cores, a library would start no further threads.
    """
    needs_bytes, first_peaks = {}, dict[str, int]()
    with workers.round():
        for position, match in with_progress(matches.items(), say):
            pair = _run(match, workers)
            if any(ready.has_threads for ready in _warmups(pair).values()):
                time.sleep(_SPINNING_S)
                pair = _run(match, workers)
            warmups = _warmups(pair)
            if len(warmups) == len(match) and all(map(_keeps_to_one_core, warmups.values())):
                needs_bytes[position] = sum(ready.peak_bytes for ready in warmups.values())
            # What a case leaves behind in its process would count against the later ones.
            if any(
                (_has_helpers(ready) and not ready.program_keeps_to_one_core)
                or ready.peak_bytes > _PEAK_GROWTH * first_peaks.setdefault(name, ready.peak_bytes)
                for name, ready in warmups.items()
            ):
                pair.discard(*match)
    if not needs_bytes:
        return [], 1
    usable_bytes = tuning.USABLE_MEMORY_SHARE * machine.free_memory_bytes()
    job_count = max(min(job_count, int(usable_bytes / max(median_low(needs_bytes.values()), 1))), 1)
    positions = [position for position, need in needs_bytes.items() if need * job_count <= usable_bytes]
    return positions, min(job_count, len(positions))


def _run(match: Match, workers: RoundWorkers) -> Pair:
    pair = Pair(workers, match, list(match), is_interleaved=True)
    begin_briefly(pair, tuning.LEAST_WARMUP_S)
    finish_together(pair)
    return pair


def _warmups(pair: Pair) -> dict[str, Ready]:
    """Returns what each worker that finished its trial has said of the workload."""
    return {
        trial.worker.name: trial.ready for trial in pair.trials.values() if isinstance(trial.end, Finished)
    }


def _keeps_to_one_core(ready: Ready) -> bool:
    """A call that waits may be waiting for a disk or a server, which the jobs would share."""
    return ready.program_keeps_to_one_core or (ready.computes_alone and not _has_helpers(ready))


def _has_helpers(ready: Ready) -> bool:
    return ready.on_gpu or ready.has_python_threads or ready.has_children
