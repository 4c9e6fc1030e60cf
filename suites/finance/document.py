"""finance.ndjson: a line for each trial, about its last timed call, in the order of execution."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from benchctl import Case, Run, Trial

from .cells import GPU_BACKENDS, KERNELS, chunks, parameter_sets, values_in
from .crossover import crossovers

Record = dict[str, Any]

_LIBRARY = "shader_library_load"
_USUAL_DEVICES = {"cpu": "cpu", "numpy": "cpu", "metal": "mps", "vulkan": "vulkan:0"}
_LEAST_COUNTS = {"S": 1, "n": 1, "window": 1, "k": 1, "threads": 0, "rep": 0, "buffer_allocations": 0}
_TIMES = ("wall_seconds", "kernel_wall_seconds", "device_seconds")


class FinanceDocument:
    file_name = "finance.ndjson"

    def write(self, run: Run) -> str:
        firsts = {_place(trial): trial for trial in reversed(run.trials) if "library" in trial.metrics}
        records = [*map(_library_record, reversed(firsts.values())), *map(_record, run.trials)]
        return "".join(
            json.dumps(record, separators=(",", ":"), sort_keys=True, allow_nan=False) + "\n"
            for record in records
        )

    def recognise(self, text: str) -> bool:
        # In another tool's file, these words could be the name of a benchmark, but not a key.
        is_ours = re.search(rf'"kernel_wall_seconds"\s*:|"kernel"\s*:\s*"{_LIBRARY}"', text)
        return bool(is_ours and re.match(r"[\s\d]*\{", text))

    def read(self, text: str) -> Run:
        records = list(_records(text))
        trials = [_trial(number, record) for number, record in records if record.get("kernel") != _LIBRARY]
        warnings = [
            f"backend {record.get('backend')} ran on a software device: its times say nothing about a GPU"
            for _, record in records
            if record.get("kernel") == _LIBRARY and "software" in str(record.get("note")).split()
        ]
        trials = _told_apart(trials)
        return Run(
            trials=trials, cases=sorted({trial.case for trial in trials}, key=_order), warnings=warnings
        )

    def summary(self, run: Run) -> list[dict[str, str]]:
        return crossovers(run)


def _place(trial: Trial) -> tuple[str, str]:
    return trial.case.params["backend"], trial.case.params["device"]


def _device_words(trial: Trial) -> list[str]:
    backend, device = _place(trial)
    return [] if device == _USUAL_DEVICES[backend] else [f"device={device}"]


def _library_record(trial: Trial) -> Record:
    library = trial.metrics["library"]
    words = [f"runtime chunks=1 convert_s={library['convert_s']:.6f}", *_device_words(trial)]
    return {
        "kernel": _LIBRARY,
        "backend": trial.case.params["backend"],
        "compiled_now": True,  # Every process compiles from the source.
        "note": " ".join([*words, "software"] if library["software"] else words),
        **{key: float(library[key]) for key in ("seconds", "t", "wall_first_call")},
    }


def _record(trial: Trial) -> Record:
    params, metrics = trial.case.params, trial.metrics
    kernel, series, n = params["kernel"], params["S"], params["n"]
    on_gpu, inside_s = params["backend"] in GPU_BACKENDS, float(metrics["kernel_wall_seconds"])
    rss = trial.rss[-1] if trial.rss else None
    return {
        **{axis: params[axis] for axis in ("kernel", "S", "n", "window", "k", "backend")},
        "P": parameter_sets(kernel),
        "elements": series * n,
        "bytes_in": 8 * values_in(kernel, series, n, params["k"]),
        "precision": "fp32" if on_gpu else "fp64",
        "threads": 0 if on_gpu else metrics.get("cpu", {}).get("threads", 1),
        "rep": trial.round,
        # Under timer=device the runner takes no wall time of this call, and the workload's own stands in.
        "wall_seconds": inside_s if trial.timer in ("device", "kernels") else trial.call_seconds,
        "kernel_wall_seconds": inside_s,
        "device_seconds": metrics.get("device_seconds") or 0.0,
        "buffer_allocations": metrics.get("buffer_allocations", 0),
        "peak_rss_before": (rss and rss.peak_before) or 0,
        "peak_rss_after": (rss and rss.peak_after) or 0,
        "note": _gpu_note(trial) if on_gpu else "",
    }


def _gpu_note(trial: Trial) -> str:
    kernel, series, n = (trial.case.params[axis] for axis in ("kernel", "S", "n"))
    words = ["runtime"]
    if kernel in ("realized_fused", "regression_stats"):
        words.append(f"chunks={series * chunks(n)}")
    if kernel == "realized_fused":
        words.append(f"convert_s={trial.metrics['convert_seconds']:.6f}")
    if kernel.startswith("garch"):
        words.append(f"jobs={series * parameter_sets(kernel)}")
    if not trial.metrics.get("device_seconds"):
        words.append("device_time_unknown")
    return " ".join(words + _device_words(trial))


def _records(text: str) -> Iterator[tuple[int, Record]]:
    """With their numbers. A copy from a file viewer may have line numbers in place of line breaks."""
    decoder, between, number = json.JSONDecoder(), re.compile(r"[\s\d]*").match, 0
    position = 0
    while (gap := between(text, position)) and gap.end() < len(text):
        number += 1
        try:
            record, position = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise ValueError(f"record {number} is cut off or damaged ({error.msg})") from error
        if not isinstance(record, dict):
            raise ValueError(f"record {number} is not an object")
        yield number, record


def _faults(record: Mapping[str, Any]) -> Iterator[str]:
    """The keys whose values are impossible."""
    yield from ["kernel"] if record.get("kernel") not in KERNELS else []
    yield from ["backend"] if record.get("backend") not in list(_USUAL_DEVICES) else []
    yield from ["note"] if not isinstance(record.get("note"), str) else []
    for key, least in _LEAST_COUNTS.items():
        if type(record.get(key)) is not int or record[key] < least:
            yield key
    for key in _TIMES:
        if type(record.get(key)) not in (int, float) or not 0 <= record[key] < math.inf:
            yield key


def _trial(number: int, record: Record) -> Trial:
    for key in _faults(record):
        found = f"{record[key]!r:.40} as its" if key in record else "no"
        raise ValueError(f"record {number} has {found} {key}")
    backend, threads = record["backend"], record["threads"]
    device = re.search(r"\bdevice=(\S+)", record["note"])
    metrics = {"kernel_wall_seconds": record["kernel_wall_seconds"]}
    if backend in GPU_BACKENDS:
        metrics["device_seconds"] = record["device_seconds"] or None
        metrics["buffer_allocations"] = record["buffer_allocations"]
    else:
        metrics["cpu"] = {"threads": threads}
    params = {
        **{axis: record[axis] for axis in ("kernel", "S", "n")},
        "threads": "all" if threads > 1 else threads,
        **{axis: record[axis] for axis in ("window", "k", "backend")},
        "device": device[1] if device else _USUAL_DEVICES[backend],
    }
    seconds = float(record["wall_seconds"])
    return Trial(
        case=Case("finance", params), round=record["rep"], seconds=seconds, timer="wall", metrics=metrics
    )


def _told_apart(trials: list[Trial]) -> list[Trial]:
    """With one core, `all` is written as 1 too. Any other twin would pass for one more process."""
    has_one_core = all(trial.case.params["threads"] != "all" for trial in trials)
    found: dict[tuple[Case, int], Trial] = {}
    for trial in trials:
        if (trial.case, trial.round) in found and has_one_core and trial.case.params["backend"] == "cpu":
            trial = replace(trial, case=Case("finance", {**trial.case.params, "threads": "all"}))
        if found.setdefault((trial.case, trial.round), trial) is not trial:
            raise ValueError(f"rep {trial.round} of {trial.case.name} is there twice")
    return list(found.values())


def _order(case: Case) -> tuple[object, ...]:
    params = case.params
    axes = ("S", "n", "window", "k", "backend", "device")
    return KERNELS.index(params["kernel"]), *(params[axis] for axis in axes), str(params["threads"])
