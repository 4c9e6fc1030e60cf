"""Starts several pairs of a case at once, where starting takes long and the machine has room."""

import time
from collections.abc import Sequence

from benchctl.engine import machine, tuning
from benchctl.engine.designs.design import NO_EXTRAS, Placement
from benchctl.engine.designs.interference import DesignChoice
from benchctl.engine.designs.pair import interleaved_request
from benchctl.engine.launch.open_trial import ask_together
from benchctl.engine.launch.wave import Wave
from benchctl.engine.matching import Match
from benchctl.engine.round_workers import RoundWorkers


def room_for_pairs(workers: RoundWorkers, match: Match, choice: DesignChoice) -> int:
    """The interference check has shown that two set-ups can be alive at once, and what each one holds.

    Children would go on working while their worker is stopped.
    """
    warmups = choice.warmups
    if choice.start_s < tuning.LEAST_START_FOR_WAVE_S or any(ready.has_children for ready in warmups):
        return 1
    if any(workers.plans[side].shares_process(case) for side, case in match.items()):
        return 1
    host_bytes = sum(ready.peak_bytes for ready in warmups)
    host_share = host_bytes / machine.free_memory_bytes() if host_bytes else 1
    device_share = max((ready.device_share or 1 for ready in warmups if ready.on_gpu), default=0)
    by_memory = int(tuning.USABLE_MEMORY_SHARE / max(host_share, device_share))
    return min(by_memory, machine.usable_processors() // len(match), workers.pool.fork_servers.unshared_count)


def start_wave(workers: RoundWorkers, match: Match, placements: Sequence[Placement]) -> bool:
    """Returns False if a set-up fails among so many. It then remains to be seen whether it fails alone."""
    began, pairs = time.monotonic(), workers.start_pairs(match, len(placements))
    requests = [
        (trial, interleaved_request(workers, side, match[side], placement, NO_EXTRAS))
        for pair, placement in zip(pairs, placements, strict=True)
        for side, trial in pair.items()
    ]
    for _, request in requests:
        request.pauses_after_set_up = True  # A first call may tune a kernel by timing it, so it comes alone.
    ask_together(requests)
    workers.wave = Wave(pairs, time.monotonic() - began)
    if has_failed := any(trial.end for trial, _ in requests):
        workers.end_wave()
    return not has_failed
