"""Judges what a timed call returned."""

from __future__ import annotations

from benchctl.errors import UsageError
from benchctl.worker.plain import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def refuse_deferred(output: Any) -> None:
    kind = type(output).__name__
    if kind in ("coroutine", "generator", "async_generator"):
        getattr(output, "close", lambda: None)()
        raise UsageError(f"run returned a {kind}, whose work would never be timed; consume it inside run")


def check(workload: Any, output: object) -> None:
    # `return output == expected` is an easy slip, and would otherwise be a check that cannot fail.
    if hasattr(workload, "check") and _is_false(workload.check(output)):
        raise UsageError("check returned False")


def metrics(workload: Any, output: object) -> dict[str, Any]:
    found = plain(workload.metrics(output)) if hasattr(workload, "metrics") else {}
    if not isinstance(found, dict):
        raise UsageError(f"metrics must return a dict, not {type(found).__name__}")
    return found


def _is_false(result: Any) -> bool:
    is_scalar_array = getattr(result, "shape", None) == () and hasattr(result, "item")
    return (result.item() if is_scalar_array else result) is False
