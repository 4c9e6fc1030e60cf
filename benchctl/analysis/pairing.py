"""Decides which case of A is compared with which case of B."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from benchctl.analysis.summary import Summary
from benchctl.errors import UsageError, unknown
from benchctl.records import Case, point_key, value_key, value_text

# Where the same work ran may differ unasked. Any other axis can change the work itself, as a size
# does, and is passed over only on request.
_PLACE_AXES: Sequence[tuple[str, ...]] = ((), ("device",), ("backend",), ("backend", "device"))


@dataclass(frozen=True)
class Pairing:
    pairs: Sequence[tuple[Summary, Summary]]
    only_a: Sequence[Summary]
    only_b: Sequence[Summary]
    across: dict[str, tuple[str, str]]
    """The axes on which partners differ, with each side's values."""


def pair_cases(side_a: Sequence[Summary], side_b: Sequence[Summary], ignore: Collection[str] = ()) -> Pairing:
    axes = list(dict.fromkeys(axis for summary in (*side_a, *side_b) for axis in _identity(summary.case)))
    for axis in ignore:
        if axis not in axes:
            raise unknown("axis", axis, axes)
    for name, side in (("A", side_a), ("B", side_b)):
        if _index(side, ignore) is None:
            raise UsageError(f"without {', '.join(ignore)}, some cases of {name} cannot be told apart")
    for place_axes in _PLACE_AXES:
        if pairs := _match(side_a, side_b, [*ignore, *place_axes]):
            paired_a, paired_b = ({summary.case for summary in side} for side in zip(*pairs, strict=True))
            return Pairing(
                pairs=pairs,
                only_a=[summary for summary in side_a if summary.case not in paired_a],
                only_b=[summary for summary in side_b if summary.case not in paired_b],
                across=_differences(pairs, axes),
            )
    raise nothing_in_common(side_a, side_b, _hint(side_a, side_b, axes, ignore))


def nothing_in_common(side_a: Sequence[Summary], side_b: Sequence[Summary], hint: str = "") -> UsageError:
    def some(side: Sequence[Summary]) -> str:
        names = [s.case.name + (" (skipped)" if s.status == "skipped" else "") for s in side[:3]]
        return ", ".join(names) + (f" and {len(side) - 3} more" if len(side) > 3 else "")

    return UsageError(f"no case ran on both sides{hint}\n  A has {some(side_a)}\n  B has {some(side_b)}")


def _identity(case: Case) -> dict[str, Any]:
    return {"suite": case.suite, **{axis: value for axis, value in case.params.items() if value is not None}}


def _index(side: Sequence[Summary], without: Collection[str]) -> dict[object, Summary] | None:
    """None if two cases would become one."""
    index: dict[object, Summary] = {
        point_key({axis: v for axis, v in _identity(summary.case).items() if axis not in without}): summary
        for summary in side
    }
    return index if len(index) == len(side) else None


def _match(
    side_a: Sequence[Summary], side_b: Sequence[Summary], without: Collection[str]
) -> list[tuple[Summary, Summary]]:
    index_a, index_b = _index(side_a, without) or {}, _index(side_b, without) or {}
    return [(summary, index_b[key]) for key, summary in index_a.items() if key in index_b]


def _differences(pairs: Sequence[tuple[Summary, Summary]], axes: Sequence[str]) -> dict[str, tuple[str, str]]:
    identities = [(_identity(a.case), _identity(b.case)) for a, b in pairs]

    def values(axis: str, side: int) -> str:
        return ", ".join(dict.fromkeys(value_text(both[side].get(axis, "unstated")) for both in identities))

    return {
        axis: (values(axis, 0), values(axis, 1))
        for axis in axes
        if any(value_key(a.get(axis)) != value_key(b.get(axis)) for a, b in identities)
    }


def _hint(
    side_a: Sequence[Summary], side_b: Sequence[Summary], axes: Sequence[str], ignore: Collection[str]
) -> str:
    for axis in axes:
        if any(_match(side_a, side_b, [*ignore, axis, *place_axes]) for place_axes in _PLACE_AXES):
            return f"; to pair cases that differ in {axis}, add --ignore {shlex.quote(axis)}"
    return ""
