"""From which size a GPU beats the CPU, for each kernel."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import Any

from benchctl import Run, Trial

from .cells import GPU_BACKENDS, KERNELS

Cell = tuple[int, int]
Cells = Mapping[Cell, Sequence[Trial]]
Timer = Callable[[Trial], float | None]

_PLACE_AXES = ("kernel", "S", "n", "threads", "backend", "device")
_RIVALS = {1: "beats 1 thread (S*n)", "all": "all threads (S*n)"}


def _wall_s(trial: Trial) -> float | None:
    return trial.wall_seconds if trial.timer in ("device", "kernels") else trial.seconds


def _device_s(trial: Trial) -> float | None:
    return trial.seconds if trial.timer in ("device", "kernels") else trial.metrics.get("device_seconds")


def crossovers(run: Run) -> list[dict[str, str]]:
    """Two rows for each kernel and GPU. Cases that differ in another axis, as in `window`, are kept apart."""
    sides: dict[tuple[str, str, Any], dict[Cell, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    gpus, varied = {}, _varied_axes(run)
    for trial in run.trials:
        params = trial.case.params
        if trial.case in run.failed_cases or params["backend"] == "numpy":
            continue
        setting = "".join(f" {axis}={params.get(axis)}" for axis in varied)
        on_gpu = params["backend"] in GPU_BACKENDS
        side = (params["kernel"], setting, params["device" if on_gpu else "threads"])
        sides[side][params["S"], params["n"]].append(trial)
        if on_gpu:
            gpus[side] = _gpu_name(trial)
    return [
        {
            "kernel": kernel + setting,
            "GPU": gpus[kernel, setting, device],
            "transfers": transfers,
            **{
                heading: _crossover(sides[kernel, setting, device], timer, sides[kernel, setting, threads])
                for threads, heading in _RIVALS.items()
            },
        }
        for kernel, setting, device in sorted(gpus, key=lambda side: (KERNELS.index(side[0]), *side[1:]))
        for transfers, timer in (("with", _wall_s), ("without", _device_s))
    ]


def _varied_axes(run: Run) -> list[str]:
    points = [trial.case.params for trial in run.trials]
    axes = dict.fromkeys(axis for point in points for axis in point if axis not in _PLACE_AXES)
    return [axis for axis in axes if len({repr(point.get(axis)) for point in points}) > 1]


def _gpu_name(trial: Trial) -> str:
    return str(trial.case.params["device"]).replace("mps", "metal").removesuffix(":0")


def _crossover(gpu: Cells, timer: Timer, cpu: Cells) -> str:
    """The least S*n from which the GPU wins every cell. One lucky win below a loss does not count."""
    wins: dict[int, bool] = {}
    for series, n in gpu.keys() & cpu.keys():
        gpu_s, cpu_s = _typical(gpu[series, n], timer), _typical(cpu[series, n], _wall_s)
        if gpu_s and cpu_s:
            wins[series * n] = wins.get(series * n, True) and gpu_s < cpu_s
    if not wins:
        return "unknown" if gpu.keys() & cpu.keys() else "not measured"
    last_loss = max((size for size, won in wins.items() if not won), default=0)
    if last_loss == max(wins):
        return f"not by {last_loss:,}"
    first = min(size for size in wins if size > last_loss)
    return f"from {first:,}" if last_loss else f"by {first:,} already"


def _typical(trials: Sequence[Trial], timer: Timer) -> float | None:
    known = [seconds for trial in trials if (seconds := timer(trial))]
    return median(known) if known else None
