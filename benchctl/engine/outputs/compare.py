"""Compares two outputs that workers have saved.

A saved output is made of plain values, lists, and tuples whose first item names their kind:
`("array", file or values, dtype)`, `("mapping", items)`, `("sample", shape, values)` for a value that was too
large to save whole, and `("opaque", type name)` for one that cannot be compared.
"""

import marshal
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchctl.engine.outputs.finding import NO_NUMBER, Errors, Finding

# A tolerance leaves room for another order of summing, and is far less than a wrong formula gives.
_TOLERANCES = {"float64": 1e-7, "float32": 1e-4, "float16": 1e-2, "bfloat16": 4e-2}
_TOLERANCES |= {"float128": 1e-7, "complex128": 1e-7, "complex64": 1e-4}
_NARROW_TYPE_TOLERANCE = 0.25
# The median of fewer values than this says too little about their typical size.
_FEWEST_FOR_A_SCALE = 9
_CHUNK = 1 << 20
_NUMBERS = (bool, int, float, complex)


@dataclass(frozen=True)
class Tolerance:
    """These are --rtol and --atol. Without them, the tolerance follows the type."""

    rtol: float | None = None
    atol: float | None = None


_BY_TYPE = Tolerance()


def compare_saved(a: Path, b: Path, tolerance: Tolerance = _BY_TYPE) -> Finding:
    try:
        in_a, in_b = (marshal.loads((folder / "output").read_bytes()) for folder in (a, b))
    except FileNotFoundError:
        return Finding("unknown", "an output could not be saved; is the temporary folder full?")
    if in_a is None and in_b is None:
        return Finding("unknown", "the calls return nothing")
    return worst_of(_findings(in_a, in_b, "output", tolerance))


def worst_of(findings: Iterable[Finding]) -> Finding:
    """Returns the first of the worst findings, with the largest errors of them all."""
    worst, errors = Finding("equal"), Errors()
    for finding in findings:
        worst = max(worst, finding, key=lambda one: ("equal", "unknown", "different").index(one.outputs))
        errors = errors.joined(finding.errors or (NO_NUMBER if finding.outputs == "different" else errors))
        if not errors.is_finite:
            break
    return replace(worst, errors=None if worst.outputs == "unknown" else errors)


def _findings(a: Any, b: Any, place: str, tolerance: Tolerance) -> Iterator[Finding]:
    kinds = [value[0] if isinstance(value, tuple) else type(value) for value in (a, b)]
    if "opaque" in kinds:
        yield Finding(
            "unknown", f"{place} is a {(a if kinds[0] == 'opaque' else b)[1]}, which cannot be compared"
        )
    elif "sample" in kinds:
        yield from _sample_findings(a, b, place, tolerance, is_alike=kinds[0] == kinds[1])
    elif "array" not in kinds and "mapping" not in kinds and _is_flat(a) and a == b:
        return
    elif kinds == ["mapping", "mapping"]:
        if odd := sorted(a[1].keys() ^ b[1].keys()):
            yield Finding("different", f"only one side's {place} has {odd[0]:.60}")
        for key in (key for key in a[1] if key in b[1]):
            yield from _findings(a[1][key], b[1][key], f"{place}[{key:.30}]", tolerance)
    elif _is_numeric(a) and _is_numeric(b):
        yield from _numeric_findings(a, b, place, tolerance)
    elif "array" in kinds:  # The array holds text, say, or is compared with nested lists.
        yield from _findings(_as_lists(a), _as_lists(b), place, tolerance)
    elif kinds == [list, list]:
        if len(a) != len(b):
            yield Finding("different", f"{place} has {len(a):,} items against {len(b):,}")
        for index, (in_a, in_b) in enumerate(zip(a, b, strict=False)):
            yield from _findings(in_a, in_b, f"{place}[{index}]", tolerance)
    else:
        yield Finding("different", f"{place} is {_brief(a)} against {_brief(b)}")


def _sample_findings(a: Any, b: Any, place: str, tolerance: Tolerance, is_alike: bool) -> Iterator[Finding]:
    """A sample can show that two outputs differ, but never that they are equal."""
    yield Finding("unknown", f"{place} is too large to be compared whole")
    if not is_alike:
        return
    if a[1] == b[1]:
        yield from _findings(a[2], b[2], f"a sample of {place}", tolerance)
    elif len(a[1]) == len(b[1]):
        yield Finding("different", f"{place} has the shape {tuple(a[1])} against {tuple(b[1])}")


def _is_flat(value: Any) -> bool:
    """Only a flat value can be compared by ==, since two opaque objects have equal descriptions."""
    return not isinstance(value, list) or {list, tuple}.isdisjoint(map(type, value))


def _is_numeric(value: Any) -> bool:
    if isinstance(value, tuple):
        return value[0] == "array" and _rows(value).dtype.kind in "biufc"
    items = value if isinstance(value, list) else [value]
    return all(type(item) in _NUMBERS and not (type(item) is int and abs(item) >= 2**63) for item in items)


def _rows(value: Any) -> Any:
    import numpy as np

    if not isinstance(value, tuple):
        return value
    return np.load(value[1], mmap_mode="r") if isinstance(value[1], str) else value[1]


def _as_lists(value: Any) -> Any:
    """An array's rows stay arrays of their type, if they are numbers."""
    if not (isinstance(value, tuple) and value[0] == "array"):
        return value
    array = _rows(value)
    return (
        [("array", row, value[2]) for row in array] if array.ndim and _is_numeric(value) else array.tolist()
    )


def _brief(value: Any) -> str:
    return f"a {value[0]}" if isinstance(value, tuple) else f"{value!r:.60}"


def _numeric_findings(a: Any, b: Any, place: str, tolerance: Tolerance) -> Iterator[Finding]:
    """Floats may differ by a share of their size, or of the typical size where they are near zero."""
    import numpy as np

    arrays = [np.asarray(_rows(value)) for value in (a, b)]
    if arrays[0].shape != arrays[1].shape:
        yield Finding("different", f"{place} has the shape {arrays[0].shape} against {arrays[1].shape}")
        return
    share = max(map(_tolerance_by_type, (a, b), arrays))
    rtol = share if tolerance.rtol is None or not share else tolerance.rtol
    for start in range(0, arrays[0].size, _CHUNK):
        in_a, in_b = (array.flat[start : start + _CHUNK] for array in arrays)
        if (in_a == in_b).all():
            continue
        errors, values = _errors_and_values(in_a, in_b)
        sizes = values[values != 0]
        scale = float(np.median(sizes)) if len(sizes) and arrays[0].size >= _FEWEST_FOR_A_SCALE else 0
        is_close = errors <= rtol * values + (rtol * scale if tolerance.atol is None else tolerance.atol)
        sizes = np.maximum(values, scale)
        relative = float((errors[sizes > 0] / sizes[sizes > 0]).max(initial=0))
        by_atol = errors[sizes == 0] if share else errors  # No rtol applies to integers.
        found = Errors(float(errors.max()), relative, float(by_atol.max(initial=share and relative * scale)))
        if is_close.all():
            yield Finding("equal", None, found)
            continue
        first = int(is_close.argmin())
        index = ", ".join(map(str, np.unravel_index(start + first, arrays[0].shape)))
        texts = (f"{part[first] + 0.0:.9}" if share else part[first] for part in (in_a, in_b))
        where = f"{place}[{index}]" if index else place
        yield Finding("different", "{} is {} against {}".format(where, *texts), found)


def _errors_and_values(in_a: Any, in_b: Any) -> tuple[Any, Any]:
    """A NaN equals a NaN, and is infinitely far from anything else. Only finite values have a size."""
    import numpy as np

    with np.errstate(all="ignore"):
        wide_a, wide_b = (part.astype(np.result_type(part, np.float64)) for part in (in_a, in_b))
        errors = np.nan_to_num(np.abs(wide_a - wide_b), nan=np.inf, posinf=np.inf)
        is_equal = (in_a == in_b) | (np.isnan(wide_a) & np.isnan(wide_b))
    if in_a.dtype.kind in "biu" and in_b.dtype.kind in "biu":  # A float64 may not tell large ones apart.
        errors = errors.clip(1)
    return np.where(is_equal, 0, errors), np.nan_to_num(np.abs(wide_a), nan=0, posinf=0)


def _tolerance_by_type(described: Any, array: Any) -> float:
    import numpy as np

    if array.dtype.kind in "biu":
        return 0
    if isinstance(described, tuple):
        return _TOLERANCES.get(described[2], _NARROW_TYPE_TOLERANCE)
    # Python's floats that a float32 holds exactly came from one, as by .item(), unless they are round.
    with np.errstate(all="ignore"):
        was_single = (
            array.dtype.kind == "f" and (array.astype(np.float32) == array).all() and (array * 16 % 1).any()
        )
    return _TOLERANCES["float32" if was_single else "float64"]
