"""What a graph saves over the same launches on a stream, and when it has paid for itself.

This goes by wall time: a graph spares the host its launches, and device time leaves those out.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import median

from benchctl import Case, Run, Trial

# Chance alone puts five rounds on the same side of zero once in 16 times, and four once in 8.
_FEWEST_ROUNDS = 5


def payback_table(run: Run) -> list[dict[str, str]]:
    by_case = run.by_case()
    pairs = {
        case: rounds
        for case, trials in by_case.items()
        if (rounds := _paired(trials, by_case.get(Case(case.suite, {**case.params, "launch": "stream"}), ())))
    }
    axes = dict.fromkeys(axis for case in pairs for axis in case.params)
    shown = [axis for axis in axes if axis == "family" or len({str(c.params.get(axis)) for c in pairs}) > 1]
    return [
        {axis: str(case.params.get(axis, "")) for axis in shown} | _payback(rounds)
        for case, rounds in pairs.items()
    ]


def _paired(graphs: Sequence[Trial], streams: Sequence[Trial]) -> list[tuple[float, float]]:
    """For each round that has both launches, the microseconds that a replay saved and the graph cost."""
    stream_us: Mapping[int, float | None] = {trial.round: _wall_us(trial) for trial in streams}
    return [
        (on_stream - as_graph, trial.metrics["capture_us"] + trial.metrics["instantiate_us"])
        for trial in graphs
        if "capture_us" in trial.metrics
        and (as_graph := _wall_us(trial))
        and (on_stream := stream_us.get(trial.round))
    ]


def _wall_us(trial: Trial) -> float | None:
    seconds = trial.seconds if trial.timer == "wall" else trial.wall_seconds
    return seconds and seconds * 1e6


def _payback(rounds: Sequence[tuple[float, float]]) -> dict[str, str]:
    savings_us, costs_us = zip(*rounds, strict=True)
    saving_us, cost_us = median(savings_us), median(costs_us)
    if len(rounds) < _FEWEST_ROUNDS:
        verdict = f"needs repeats={_FEWEST_ROUNDS}"
    elif min(savings_us) > 0:
        replays = math.ceil(cost_us / saving_us)
        verdict = f"{replays} replay" + "s" * (replays != 1)
    else:
        verdict = "never" if max(savings_us) < 0 else "unclear"
    return {
        "graph saves (wall)": f"{saving_us:.1f} us",
        "graph costs": f"{cost_us:.1f} us",
        "repaid after": verdict,
    }
