"""How long interleaved sides warm up and sample, where the user has not said."""

from benchctl.engine import tuning
from benchctl.engine.designs.design import Placement
from benchctl.engine.round_workers import RoundWorkers


def warmup_s(workers: RoundWorkers, side: int) -> float:
    plan = workers.plans[side]
    keys, affordable_s = plan.side.keys, tuning.WARMUP_PER_START * workers.start_s
    if "warmup" in plan.side.spec.chosen_keys:
        return keys.warmup_s
    affordable_s /= max(len(workers.plans) / 2, 1)  # The sides start together, but warm up in turn.
    if keys.isolation == "round":  # The cases share the start of their process.
        affordable_s /= workers.case_count
    return min(keys.warmup_s, max(tuning.LEAST_WARMUP_S, affordable_s))


def sampling_s(workers: RoundWorkers, start_s: float, sample_s: float, placement: Placement) -> float:
    """Returns the time for all sides together."""
    sides = [plan.side for plan in workers.plans]
    asked_s = sum(side.keys.sampling_s for side in sides)
    if any("sampling" in side.spec.chosen_keys for side in sides):
        return asked_s
    least_s = tuning.LEAST_SAMPLING_S * len(sides) / 2
    stretched_s = min(tuning.WANTED_SAMPLES * sample_s, tuning.LONGEST_STRETCH_S)
    return min(asked_s, max(least_s, stretched_s, start_s * placement.sampling_per_start))
