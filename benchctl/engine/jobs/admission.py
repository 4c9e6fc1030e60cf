"""Decides which cases may be measured in company, and in how many jobs."""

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


def admitted(
    matches: Mapping[int, Match], workers: RoundWorkers, job_count: int, say: Callable[[str], None]
) -> tuple[list[int], int]:
    """Returns the positions of the cases that may, and the number of jobs for which there is memory.

    The cases run here on the whole machine. On a job's cores, a library would start no further threads.
    """
    needs_bytes, first_peaks = {}, dict[str, int]()
    with workers.round():
        for position, match in with_progress(matches.items(), say):
            pair = Pair(workers, match, list(match), is_interleaved=True)
            begin_briefly(pair, tuning.LEAST_WARMUP_S)
            peaks = {trial.worker.name: trial.ready.peak_bytes for trial in pair.running.values()}
            keeps_to_itself = all(_keeps_to_one_core(trial.ready) for trial in pair.running.values())
            finish_together(pair)
            if keeps_to_itself and all(isinstance(trial.end, Finished) for trial in pair.trials.values()):
                needs_bytes[position] = sum(peaks.values())
            has_grown = any(p > _PEAK_GROWTH * first_peaks.setdefault(name, p) for name, p in peaks.items())
            if has_grown or not keeps_to_itself:  # Threads or a GPU would count against later cases.
                pair.discard(*match)
    if not needs_bytes:
        return [], 1
    usable_bytes = tuning.USABLE_MEMORY_SHARE * machine.free_memory_bytes()
    job_count = max(min(job_count, int(usable_bytes / max(median_low(needs_bytes.values()), 1))), 1)
    positions = [position for position, need in needs_bytes.items() if need * job_count <= usable_bytes]
    return positions, min(job_count, len(positions))


def _keeps_to_one_core(ready: Ready) -> bool:
    """A call that waits may be waiting for a disk or a server, which the jobs would share."""
    return ready.computes_alone and not (ready.on_gpu or ready.has_python_threads or ready.has_children)
