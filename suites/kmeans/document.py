"""kmeans.json: a row for each trial of our own variants, sorted by task, backend, variant and repeat."""

import json
import re
import sys
from typing import Any

from benchctl import Case, Peak, Run, Trial

from .tasks import ALL_TASKS, PEERS, TASKS

_NUMBER = (int, float)
_ROW_TYPES: dict[str, tuple[type, ...]] = {
    "task": (str,),
    "backend": (str,),
    "variant": (str,),
    "repeat": (int,),
    "seconds": _NUMBER,
    "peak_extra_bytes": (int, type(None)),
    "inertia": _NUMBER,
    "n_iter": (int,),
}


class KMeansDocument:
    file_name = "kmeans.json"

    def write(self, run: Run) -> str:
        ours = [trial for trial in run.trials if trial.case.params["variant"] not in PEERS]
        places = {(trial.case.params["backend"], trial.case.params["device"]) for trial in ours}
        names_device = len(places) > len({backend for backend, _ in places})
        rows = [_row(trial, names_device) for trial in ours]
        rows.sort(key=lambda row: (row["task"], row["backend"], row["variant"], row["repeat"]))
        return json.dumps(rows, indent=1, allow_nan=False) + "\n"

    def recognise(self, text: str) -> bool:
        return text.lstrip().startswith("[") and all(f'"{key}"' in text for key in ("task", "inertia"))

    def read(self, text: str) -> Run:
        trials = [_trial(number, row) for number, row in enumerate(json.loads(text), start=1)]
        seen = set()
        for trial in trials:
            if (trial.case, trial.round) in seen:  # It would pass for one more process.
                raise ValueError(f"repeat {trial.round} of {trial.case.name} is there twice")
            seen.add((trial.case, trial.round))
        return Run(trials=trials)


def _row(trial: Trial, names_device: bool) -> dict[str, Any]:
    params = trial.case.params
    return {
        "task": _task_label(params),
        "backend": params["backend"] + (f"@{params['device']}" if names_device else ""),
        "variant": params["variant"],
        "repeat": trial.round,
        "seconds": trial.seconds,
        "peak_extra_bytes": trial.peak.peak_extra_bytes if trial.peak else None,
        "inertia": float(trial.metrics["inertia"]),
        "n_iter": trial.metrics["n_iter"],
    }


def _task_label(params: Any) -> str:
    """A size other than the task's own gets a suffix, so that different sizes are never compared."""
    label, task = params.get("task") or params["data"], ALL_TASKS.get(params.get("task"))
    if params.get("k") is not None:
        label += f"-k{params['k']}"
    if params.get("n") not in (None, task and task.n):
        label += f"-n{params['n']}"
    return str(label)


def _task_params(label: str) -> dict[str, Any]:
    parts = re.fullmatch(r"(.*?)(?:-k(\d+))?(?:-n(\d+))?", label, re.DOTALL)
    assert parts
    name, k, n = parts[1], parts[2] and int(parts[2]), parts[3] and int(parts[3])
    if name in TASKS:  # The grid gives a wide task at its full size no n.
        n = n or TASKS[name].n
    params = {"task" if name in ALL_TASKS else "data": name, "n": n}
    return {axis: value for axis, value in {**params, "k": k}.items() if value is not None}


def _value(number: int, row: Any, key: str) -> Any:
    types = _ROW_TYPES[key]
    value = row.get(key) if isinstance(row, dict) else None
    if value in (None, "") and type(None) not in types:
        raise ValueError(f"row {number} has no {key}")
    if type(value) is float and float not in types and int in types and value.is_integer():
        value = int(value)  # pandas writes 12.0 once a column has had a gap.
    if type(value) not in types or (isinstance(value, _NUMBER) and not 0 <= value <= sys.float_info.max):
        wanted = "text" if str in types else f"a {'' if float in types else 'whole '}number of at least 0"
        raise ValueError(f"row {number} has {value!r:.40} as its {key}, which must be {wanted}")
    return value


def _trial(number: int, stored: Any) -> Trial:
    row = {key: _value(number, stored, key) for key in _ROW_TYPES}
    backend, _, device = row["backend"].partition("@")
    params = {**_task_params(row["task"]), "variant": row["variant"], "backend": backend}
    # The document does not say where torch ran, so its peak may be the device's or the host's.
    peak = Peak(row["peak_extra_bytes"])
    return Trial(
        case=Case("kmeans", {**params, "device": device or None}),
        round=row["repeat"],
        seconds=float(row["seconds"]),
        metrics={"inertia": row["inertia"], "n_iter": row["n_iter"]},
        host_memory=None if backend == "cupy" else peak,
        device_memory=peak if backend == "cupy" else None,
    )
