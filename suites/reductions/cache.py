"""The text of reductions.json: an entry for each shape and device."""

import ast
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .choice import GENERAL, candidates
from .shapes import Shape

INTERPRETER = "Triton interpreter"
INTERPRETER_CAVEAT = "the kernels ran in Triton's interpreter: their times, and so the winners, mean nothing"

_VERSION = 1
_DTYPES = ("float16", "bfloat16")  # A key holds the position.


@dataclass(frozen=True)
class Entry:
    shape: Shape
    device: str
    config: int
    milliseconds: Mapping[int, float]


def dumps(entries: Iterable[Entry]) -> str:
    records = {}
    for entry in entries:
        shape, configs = entry.shape, tuple(sorted(entry.milliseconds))
        key = ("pixel", (shape.sizes, shape.strides, _DTYPES.index(shape.dtype)), configs, entry.device)
        times = {str(config): entry.milliseconds[config] for config in configs}
        records[repr(key)] = {"config": entry.config, "milliseconds": times}
    return json.dumps({"version": _VERSION, "entries": records}, indent=1, allow_nan=False) + "\n"


def loads(text: str | bytes) -> list[Entry]:
    """Raises ValueError if anything is damaged. Of entries for the same shape and device, the last stands."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON ({error})") from error
    if not isinstance(document, dict) or not isinstance(document.get("entries"), dict):
        raise ValueError('it has no "entries" object')
    if not _is_whole(version := document.get("version")) or version != _VERSION:
        raise ValueError(f"its version is {version!r:.40}, and only version {_VERSION} can be read")
    entries = {}
    for number, (key, record) in enumerate(document["entries"].items(), start=1):
        try:
            entry = _entry(key, record)
        except ValueError as error:
            raise ValueError(f"entry {number} {error}") from error
        entries[entry.shape.identity, entry.device] = entry
    return list(entries.values())


def _entry(key: str, record: Any) -> Entry:
    shape, configs, device = _parse_key(key)
    allowed = candidates(shape.channels)
    if GENERAL not in configs or not set(configs) <= set(allowed):
        raise ValueError(
            f"has the candidates {configs}; C = {shape.channels} takes config 0 and no others than {allowed}"
        )
    times = record.get("milliseconds") if isinstance(record, dict) else None
    if not isinstance(times, dict) or sorted(times) != sorted(map(str, configs)):
        raise ValueError(f'needs "milliseconds" for exactly its candidates, {configs}')
    for name, time in times.items():
        if type(time) not in (int, float) or not 0 < time < math.inf:
            raise ValueError(f"has {time!r:.40} as the time of config {name}")
    if not _is_whole(config := record.get("config")) or config not in configs:
        raise ValueError(f"has {config!r:.40} as its config, which is none of its candidates, {configs}")
    return Entry(shape, device, config, {candidate: times[str(candidate)] for candidate in sorted(configs)})


def _parse_key(key: str) -> tuple[Shape, tuple[int, ...], str]:
    try:
        parsed = ast.literal_eval(key)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        parsed = None
    match parsed:
        case ("pixel", (tuple(sizes), tuple(strides), 0 | 1 as dtype), tuple(configs), str(device)) if (
            len(sizes) == len(strides) == 5
            and all(map(_is_whole, (*sizes, *strides, *configs, dtype)))
            and device.count("|") >= 4
        ):
            return Shape(sizes, strides, _DTYPES[dtype]), configs, device
    raise ValueError(
        f"has a key that is not ('pixel', (shape, strides, dtype), candidates, device): {key:.200}"
    )


def _is_whole(value: object) -> bool:
    return type(value) is int and value >= 0
