"""Judges what a timed call returned."""

from __future__ import annotations

from benchctl.common.errors import UsageError
from benchctl.worker.plain import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def is_borrowed(workload: Any) -> bool:
    """From a suite that was written for another tool."""
    return hasattr(workload, "is_borrowed")


def judge_first(workload: Any, output: object) -> dict[str, Any]:
    """Metrics to add. What its own tool would time is timed, with a warning in place of a failure."""
    if not is_borrowed(workload):
        refuse_deferred(output)
    elif _is_deferred(output):
        from benchctl.common.notices import Kind

        return {"caveat": Kind.LAZY(kind=type(output).__name__).message}
    return {}


def refuse_deferred(output: Any) -> None:
    if _is_deferred(output):
        if type(output).__name__ in ("coroutine", "generator"):
            output.close()
        raise UsageError(
            f"the timed call returned a {type(output).__name__}, whose work would never be timed; "
            "consume it inside the call, as with list(...)"
        )


def _is_deferred(output: Any) -> bool:
    kind = type(output)
    if hasattr(kind, "add_done_callback"):  # A future.
        return not output.done()
    if hasattr(kind, "read") or hasattr(kind, "fetchone"):  # Files and cursors can be iterated, too.
        return False
    is_lazy_frame = kind.__name__ == "LazyFrame" or hasattr(kind, "__dask_scheduler__")
    return is_lazy_frame or any(hasattr(kind, name) for name in ("__next__", "__anext__", "__await__"))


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
