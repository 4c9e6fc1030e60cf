"""reductions.json as a result: the cache that a run writes, read back as trials, and its table of winners."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median
from typing import Any, NamedTuple

from benchctl import Case, Run, Trial

from . import cache
from .choice import GENERAL, winner
from .shapes import SIZE_AXES, Shape, laid_out

_OWN_AXES = (*SIZE_AXES, "layout", "dtype", "config", "backend", "device")
_Times = dict[Any, float]
"""Milliseconds for each config and baseline."""


class _Contest(NamedTuple):
    """What the cases that compete have in common."""

    shape: Shape
    device: str
    swept: tuple[tuple[str, str], ...]


class ReductionsDocument:
    file_name = "reductions.json"

    def write(self, run: Run) -> str:
        return cache.dumps(
            cache.Entry(shape, device, winner(configs), configs)
            for (shape, device, _), times in _times(run).items()
            if GENERAL in (configs := _configs_only(times))
        )

    def recognise(self, text: str) -> bool:
        start = text.lstrip()
        return start.startswith("{") and (
            "\"('pixel', ((" in text or ('"entries"' in start[:100] and '"version"' in start[:100])
        )

    def read(self, text: str) -> Run:
        entries = sorted(cache.loads(text), key=lambda entry: _table_order(entry.shape))
        # The document does not say which cuda:N it came from. Several devices go by their descriptions.
        devices = list(dict.fromkeys(entry.device for entry in entries))
        names = {device: device if len(devices) > 1 else None for device in devices}
        facts = [
            {"backend": "torch", "device": name, "model": _model(device)} for device, name in names.items()
        ]
        return Run(
            trials=[trial for entry in entries for trial in _trials(entry, names[entry.device])],
            environment={"devices": facts},
            warnings=[
                f"the cache launches config {entry.config} for {_name(entry.shape)}, "
                f"although its times favour config {winner(entry.milliseconds)}"
                for entry in entries
                if entry.config != winner(entry.milliseconds)
            ],
        )

    def summary(self, run: Run) -> list[dict[str, str]]:
        measured = {contest: times for contest, times in _times(run).items() if _configs_only(times)}
        devices = {contest.device for contest in measured}
        models = set(map(_model, devices))
        has_dtypes = len({contest.shape.dtype for contest in measured}) > 1
        rows = []
        for (shape, device, swept), times in sorted(measured.items(), key=lambda m: _table_order(m[0].shape)):
            row = {"B,C,T,H,W": ",".join(map(str, shape.sizes)), "layout": shape.layout, **dict(swept)}
            if has_dtypes:
                row["dtype"] = shape.dtype
            if len(devices) > 1 or cache.INTERPRETER in models:
                row["ran on"] = _model(device) if len(models) == len(devices) else device
            rows.append(row | _verdict(times))
        return rows


def _times(run: Run) -> dict[_Contest, _Times]:
    """The median over the rounds. One failed round rules a config out, however well the others went."""
    seconds: dict[_Contest, dict[Any, list[float]]] = defaultdict(lambda: defaultdict(list))
    for case, trials in run.by_case().items():
        params = case.params
        shape = laid_out(tuple(params[axis] for axis in SIZE_AXES), params["layout"], params["dtype"])
        swept = tuple((axis, str(value)) for axis, value in params.items() if axis not in _OWN_AXES)
        for trial in trials:
            found = seconds[_Contest(shape, trial.metrics["ran_on"], swept)]
            if trial.seconds and case not in run.failed_cases:
                found[params["config"]].append(trial.seconds)
    return {
        contest: {config: 1e3 * median(each) for config, each in found.items()}
        for contest, found in seconds.items()
    }


def _configs_only(times: _Times) -> dict[int, float]:
    return {config: time for config, time in times.items() if isinstance(config, int)}


def _verdict(times: _Times) -> dict[str, str]:
    if GENERAL not in times:
        return {"winner": "-", "over 0": "-", "of config=copy": "-"}
    best = winner(_configs_only(times))
    return {
        "winner": str(best),
        "over 0": f"{times[GENERAL] / times[best]:.2f}x",
        "of config=copy": f"{times['copy'] / times[best]:.0%}" if "copy" in times else "-",
    }


def _trials(entry: cache.Entry, device: str | None) -> Iterator[Trial]:
    metrics = {"ran_on": entry.device}
    if _model(entry.device) == cache.INTERPRETER:
        metrics["caveat"] = cache.INTERPRETER_CAVEAT
    for config, milliseconds in entry.milliseconds.items():
        params = {**entry.shape.params(), "config": config, "backend": "torch", "device": device}
        yield Trial(case=Case("reductions", params), seconds=milliseconds / 1e3, metrics=metrics)


def _table_order(shape: Shape) -> tuple[int, str, tuple[int, ...]]:
    return -shape.channels, shape.layout, shape.sizes


def _model(device: str) -> str:
    return device.rsplit("|", 4)[0]


def _name(shape: Shape) -> str:
    return f"{shape.sizes}, {shape.layout}, {shape.dtype}"
