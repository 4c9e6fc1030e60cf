"""Reads nvbench's --json and --jsonbin, in schema 1.0.0 and the one from before 2022."""

import math
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from msgspec import Struct

from benchctl.common import limits
from benchctl.common.records import Case, Run, Trial
from benchctl.formats.tools import importer
from benchctl.formats.tools.importer import ONE_PROCESS, Document, Importer, mapping, text_of
from benchctl.spec.validation import validated

_TOOL = "nvbench"
_OLD_TAGS = {
    "Average GPU Time (Cold)": "nv/cold/time/gpu/mean",
    "Average CPU Time (Cold)": "nv/cold/time/cpu/mean",
    "Average GPU Time (Batch)": "nv/batch/time/gpu/mean",
    "Average Global Memory Throughput": "nv/cold/bw/global/bytes_per_second",
    "Element Throughput": "nv/cold/bw/item_rate",
}
# `seconds` is the first of these measures that a state has. Each has a tag, a timer and a cache policy.
_MEASURES = (
    ("nv/cold/time/gpu", "device", "flushed"),
    ("nv/cpu_only/time/cpu", "wall", None),
    ("nv/batch/time/gpu", "device", "warm"),
)
_METRICS = {
    "nv/cold/time/gpu/mean": "mean_gpu_seconds",
    "nv/cold/time/cpu/mean": "cpu_seconds",
    "nv/batch/time/gpu/mean": "batch_seconds",
    "nv/cold/bw/global/bytes_per_second": "bytes_per_second",
    "nv/cold/bw/item_rate": "items_per_second",
}


class _Benchmark(Struct):
    name: str
    states: Any


def _has_shape(document: Document) -> bool:
    benchmarks = document.get("benchmarks")
    return "states" in importer.first_of(benchmarks) or (benchmarks == [] and "devices" in document)


def _convert(document: Document, folder: Path | None) -> Run:
    versions = mapping(mapping(document.get("meta")).get("version"))
    if (major := mapping(versions.get("json")).get("major", 1)) not in (1, "1"):
        raise ValueError(f"its schema has version {major!r:.40}, and benchctl reads up to 1")
    states = list(_states(document["benchmarks"]))
    entries = [
        (f"{family} [{name}]" if name else family, family, _params(state)) for family, name, state in states
    ]
    cases = importer.cases_named(_TOOL, entries)
    trials = [_trial(case, state, folder) for case, (_, _, state) in zip(cases, states, strict=True)]
    listed = document.get("devices")
    devices = [
        {"device": f"cuda:{device.get('id')}", "model": text_of(device.get("name"))}
        for device in map(mapping, listed if isinstance(listed, list) else ())
    ]
    version = text_of(mapping(versions.get("nvbench")).get("string"))
    return Run(trials=trials, environment={"tool_version": version, "devices": devices})


def _states(benchmarks: Sequence[Any]) -> Iterator[tuple[str, str, Document]]:
    for number, record in enumerate(benchmarks, start=1):
        benchmark = validated(record, _Benchmark, f"benchmark {number}")
        for name, state in _by_name(benchmark.states, "name"):
            yield benchmark.name, name, mapping(state)


def _by_name(items: object, key: str) -> list[tuple[str, Any]]:
    """Returns named items from either schema. The old has a dict where the new has a list of named items."""
    if isinstance(items, list):
        return [(text_of(mapping(item).get(key)) or "", item) for item in items]
    return list(mapping(items).items())


def _values(items: object) -> Document:
    return {name: _typed(mapping(item)) for name, item in _by_name(items, "name")}


def _typed(item: Document) -> Any:
    """Returns an item's value. nvbench saves numbers as strings, with their type beside them."""
    value = item.get("value")
    try:
        if item.get("type") in ("int64", "float64") and isinstance(value, str):
            return int(value) if item["type"] == "int64" else float(value)
    except ValueError:
        pass
    return value


def _params(state: Document) -> Document:
    axes = {
        axis: v if importer.is_number(v) else str(v) for axis, v in _values(state.get("axis_values")).items()
    }
    device = state.get("device")
    return axes if device is None or "device" in axes else {**axes, "device": f"cuda:{device}"}


def _trial(case: Case, state: Document, folder: Path | None) -> Trial:
    if state.get("is_skipped"):
        reason = text_of(state.get("skip_reason")) or "no reason given"
        return Trial(
            case=case, status="failed" if reason.startswith("Unexpected error") else "skipped", reason=reason
        )
    is_old = isinstance(state.get("summaries"), dict)
    summaries = {
        _OLD_TAGS.get(tag, tag): _values(summary if is_old else mapping(summary).get("data"))
        for tag, summary in _by_name(state.get("summaries"), "tag")
    }
    values: Document = {tag: data.get("value") for tag, data in summaries.items()}
    for measure, timer, cache in _MEASURES:
        for statistic in ("median", "mean"):
            if (tag := f"{measure}/{statistic}") not in values:
                continue
            if isinstance(values[tag], float) and not math.isfinite(values[tag]):
                return importer.failure(case, "its time is not a finite number")
            sidecar = summaries.get(f"nv/json/bin:{measure.partition('/time')[0]}/sample_times")
            return Trial(
                case=case,
                process=ONE_PROCESS,
                seconds=importer.time_of(values[tag], f"{tag} of {case.name}"),
                statistic=statistic,
                timer=timer,
                cache=cache,
                samples=_samples(sidecar, folder) if sidecar and folder else (),
                metrics={
                    name: values[other]
                    for other, name in _METRICS.items()
                    if other != tag and importer.is_number(values.get(other))
                },
            )
    return Trial(case=case, status="skipped", reason="nvbench recorded no time")


def _samples(sidecar: Document, folder: Path) -> Sequence[float]:
    """Reads the samples from NAME.json-bin/N.bin beside the file.

    No other path is opened, whatever the file names, because the file is not trusted.
    """
    parts, count = PureWindowsPath(str(sidecar.get("filename"))).parts[-2:], sidecar.get("size")
    if len(parts) < 2 or not parts[0].endswith("-bin") or not parts[1].endswith(".bin"):
        return ()
    path = folder.joinpath(*parts)
    try:
        if (
            type(count) is not int
            or not path.is_file()
            or not 4 * count == path.stat().st_size < limits.FILE_BYTES
        ):
            return ()
        return importer.times_or_nothing(list(struct.unpack(f"<{count}f", path.read_bytes())))
    except OSError:
        return ()


NVBENCH = Importer(_TOOL, _has_shape, _convert)
