"""cuda_graphs.json: an entry for each trial that replayed a kernel family's graph."""

import json
import math
from typing import Any, get_args

from benchctl import Case, Run, Trial

from .payback import payback_table
from .tiling import Family, default_tiling

_FIGURE = "first_replay_sync_us"
_TIMES = (_FIGURE, "capture_us", "instantiate_us")
_METRICS = (*_TIMES, "nodes", "kernel_nodes", "node_types", "cooperative", "resources", "W", "T", "slab_rows")
_LEAST_COUNTS = {
    **dict.fromkeys(("allocation", "rows", "columns", "W", "T"), 1),
    **dict.fromkeys(("nodes", "kernel_nodes", "slab_rows"), 0),
}
_OTHER_TYPES = {"family": str, "node_types": list, "cooperative": list, "resources": dict}


class CudaGraphsDocument:
    file_name = "cuda_graphs.json"

    def write(self, run: Run) -> str:
        entries = sorted((_entry(trial) for trial in run.trials if _belongs(trial.case)), key=_position)
        return json.dumps(entries, indent=2, allow_nan=False) + "\n"

    def recognise(self, text: str) -> bool:
        own_keys = ("capture_us", "instantiate_us", _FIGURE)
        return (
            text.lstrip().startswith("[")
            and '"allocation"' in text
            and any(f'"{key}"' in text for key in own_keys)
        )

    def read(self, text: str) -> Run:
        entries = json.loads(text, object_pairs_hook=_as_written)
        trials = [_trial(number, entry) for number, entry in enumerate(entries, start=1)]
        warnings = [f"{self.file_name} has no steady replay time, so this goes by {_FIGURE}"]
        if len({(trial.case, trial.round) for trial in trials}) < len(trials):
            warnings.append(
                f"{self.file_name} has a case more than once in an allocation, perhaps from several GPUs; "
                "they are merged, which a run's folder would avoid"
            )
        return Run(trials=trials, metric=_FIGURE, warnings=warnings)

    def summary(self, run: Run) -> list[dict[str, str]]:
        return payback_table(run)


def _belongs(case: Case) -> bool:
    """An entry has no field that would tell a stream launch, a baseline or other data from the rest."""
    params = case.params
    return (
        params["family"] in get_args(Family)
        and params.get("launch", "graph") == "graph"
        and params.get("data", "uniform") == "uniform"
    )


def _entry(trial: Trial) -> dict[str, Any]:
    params = trial.case.params
    fields = {
        **{name: trial.metrics[name] for name in _METRICS},
        **{axis: params[axis] for axis in ("rows", "columns", "family")},
        "kind": "variant",
        "label": params["family"],
    }
    return {"allocation": trial.round + 1, **json.loads(json.dumps(fields, sort_keys=True))}


def _position(entry: dict[str, Any]) -> tuple[int, ...]:
    family = get_args(Family).index(entry["family"])
    return entry["allocation"], entry["columns"], entry["rows"], family, entry["W"], entry["T"]


def _as_written(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Undoes what other tools do to an object on the way: reorder its keys, and write 16 as 16.0."""
    return {
        key: int(value) if key in _LEAST_COUNTS and type(value) is float and value.is_integer() else value
        for key, value in sorted(pairs, key=lambda pair: pair[0])
    }


def _trial(number: int, entry: Any) -> Trial:
    for key in ("allocation", "rows", "columns", "family", *_METRICS):
        if not isinstance(entry, dict) or key not in entry:
            raise ValueError(f"entry {number} has no {key}")
        if not _is_valid(key, entry[key]):
            raise ValueError(f"entry {number} has {entry[key]!r:.40} as its {key}")
    params = {axis: entry[axis] for axis in ("rows", "columns", "family")} | {"launch": "graph"}
    # A run's cases name W and T only where they were set, and these must pair with those.
    default = default_tiling(entry["family"], entry["rows"], entry["columns"])
    params |= {
        axis: entry[axis]
        for axis, usual in (("W", default.width), ("T", default.threads))
        if entry[axis] != usual
    }
    return Trial(
        case=Case("cuda_graphs", {**params, "backend": "cupy", "device": None}),
        round=entry["allocation"] - 1,
        process=f"allocation {entry['allocation']}",
        metrics={name: entry[name] for name in _METRICS},
    )


def _is_valid(key: str, value: Any) -> bool:
    if key in _TIMES:
        return type(value) in (int, float) and 0 < value < math.inf
    if key in _LEAST_COUNTS:
        return type(value) is int and value >= _LEAST_COUNTS[key]
    return type(value) is _OTHER_TYPES[key]
