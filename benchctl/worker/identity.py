"""Recognises a benchmark in another process, by the values of its parameters.

A name cannot be trusted for that. `job0` is whichever member of a set came first under this process's hash
seed, and an id may hold an address. So one process names the benchmarks, and the others go by its listing.
"""

from __future__ import annotations

import re
import sys
import zlib
from collections import Counter
from functools import partial
from itertools import islice
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Iterable

    from benchctl.common.protocol import Listing
    from benchctl.worker.sources import Benchmark, Benchmarks

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+| id='\d+'(?=>)")
# Every worker reads every parameter, so only this many items of one are read, and this many levels of it.
_MAX_ITEMS, _MAX_DEPTH = 2_000, 6
_SCALARS = (type(None), bool, int, float, complex, str, bytes, range)


def steady_names(named: Iterable[tuple[str, Benchmark]]) -> Benchmarks:
    """Takes addresses out of the names. Names that are then alike get a number, as they do under asv."""
    stripped = [(_without_addresses(name, benchmark), benchmark) for name, benchmark in named]
    totals, seen = Counter(name for name, _ in stripped), Counter[str]()
    benchmarks = {}
    for name, benchmark in stripped:
        seen[name] += 1
        if totals[name] > 1:
            benchmark.is_numbered = True
            name = f"{name[:-1]} ({seen[name] - 1}){name[-1]}"
        benchmarks[name] = benchmark
    return benchmarks


def _without_addresses(name: str, benchmark: Benchmark) -> str:
    for value in benchmark.parameters:
        name = _ADDRESS.sub("", name).replace(hex(id(value)), "0x").replace(str(id(value)), "id")
    return name


def listing_of(benchmarks: Benchmarks) -> Listing:
    """Call this before any benchmark has run, because one may change a parameter that others share."""
    digests: dict[int, str] = {}
    positions, listing = Counter[str](), {}
    for name, benchmark in benchmarks.items():
        for value in benchmark.parameters:
            if id(value) not in digests:
                digests[id(value)] = _digest(value, _MAX_ITEMS, _MAX_DEPTH)
        family = benchmark.family or name
        listing[name] = {
            "origin": benchmark.origin,
            "family": family,
            "position": positions[family],
            "fingerprint": " ".join(digests[id(value)] for value in benchmark.parameters),
            "is_numbered": benchmark.is_numbered,
            "scopes": benchmark.scopes,
            "timeout_s": benchmark.timeout_s,
        }
        positions[family] += 1
    return listing  # type: ignore[return-value]


def recognise(benchmarks: Benchmarks, listing: Listing) -> tuple[Benchmarks, list[str]]:
    """Returns this process's benchmarks under the listing's names, and the names whose values it lacks.

    Those are taken by their name, or else by their place among the parameters.
    """
    own = listing_of(benchmarks)
    by_values = {(entry["family"], entry["fingerprint"]): name for name, entry in own.items()}
    by_position = {(entry["family"], entry["position"]): name for name, entry in own.items()}
    recognised = {name: benchmark for name, benchmark in benchmarks.items() if benchmark.load_error}
    unmatched = []
    for name, entry in listing.items():
        own_name: str | None = name
        if name not in own or own[name]["fingerprint"] != entry["fingerprint"]:
            own_name = by_values.get((entry["family"], entry["fingerprint"]))
        if own_name is None:
            unmatched.append(name)
            own_name = name if name in own else by_position.get((entry["family"], entry["position"]))
        if own_name is not None:
            recognised[name] = benchmarks[own_name]
    return recognised, unmatched


def _digest(value: object, budget: int, depth: int) -> str:
    try:
        data = _content(value, budget, depth)
    except Exception:  # A lazy proxy or a mock may raise anything when it is looked at.
        data = ""
    raw = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    return f"{zlib.crc32(type(value).__name__.encode()):x}.{zlib.crc32(raw):x}.{zlib.adler32(raw):x}"


def _content(value: Any, budget: int, depth: int) -> str | bytes:
    kind = type(value)  # `isinstance` would wake a lazy proxy.
    if issubclass(kind, str):
        return str.__str__(value)
    if issubclass(kind, bytes | bytearray):
        return bytes(value)
    if kind in _SCALARS:
        return hex(value) if kind is int else repr(value)
    if issubclass(kind, type | ModuleType | BuiltinFunctionType):
        return f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', value.__name__)}"
    if (numpy := sys.modules.get("numpy")) and issubclass(kind, numpy.ndarray) and not value.dtype.hasobject:
        return f"{value.shape}{value.dtype}".encode() + bytes(value.flat[:_MAX_ITEMS].tobytes())
    if not (depth and budget):
        return ""
    if issubclass(kind, set | frozenset):  # All members are read, since which come first is what varies.
        share = budget // max(len(value), 1)
        return " ".join(sorted(_digest(member, share, depth - 1) for member in value))
    parts = _parts(value, budget)
    if parts is None:
        return _ADDRESS.sub("", repr(value))
    share = budget // max(len(parts), 1)
    return " ".join(_digest(part, share, depth - 1) for part in parts)


def _parts(value: Any, most: int) -> list[Any] | None:
    """Returns what a value consists of, or None if only its `repr` knows."""
    kind = type(value)
    if issubclass(kind, list | tuple):
        return [len(value), *islice(value, most)]
    if issubclass(kind, dict):
        return [len(value), *(part for item in islice(value.items(), most) for part in item)]
    if kind is FunctionType:
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__qualname__, value.__code__, value.__defaults__, *cells]
    if kind is CodeType:
        return [value.co_code, value.co_names, *value.co_consts]
    if kind is MethodType:
        return [value.__func__, value.__self__]
    if kind is partial:
        return [value.func, value.args, value.keywords]
    if kind.__module__ in ("pathlib", "pathlib._local", "logging") or issubclass(kind, int | float):
        return None  # A path or a logger holds caches, and its `repr` says all.
    slots = [name for base in kind.__mro__ for name in vars(base).get("__slots__", ())]
    if not (slots or kind.__dictoffset__):
        return None
    fields = {name: getattr(value, name, None) for name in slots if not name.startswith("__")}
    fields |= object.__getattribute__(value, "__dict__") if kind.__dictoffset__ else {}
    # A cached hash follows the seed, although the value does not.
    return [part for item in sorted(fields.items()) if "hash" not in item[0] for part in item] or None
