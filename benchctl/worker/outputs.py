"""Judges what a timed call returned."""

from __future__ import annotations

from benchctl.common.errors import UsageError
from benchctl.worker.plain import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def refuse_lazy(output: Any) -> None:
    """Fails a call that only promised its work, since the time would be that of making the promise."""
    if _is_lazy(output):
        if type(output).__name__ in ("coroutine", "generator"):
            output.close()  # Python would otherwise warn that a coroutine was never awaited.
        raise UsageError(
            f"the timed call returned a {type(output).__name__}, whose work would never be timed; "
            "consume it inside the call, as with list(...)"
        )


def lazy_notices(output: object) -> list[dict[str, str]]:
    """Returns the warning that takes the place of `refuse_lazy`'s failure, if the output is lazy."""
    if not _is_lazy(output):
        return []
    from benchctl.common.notices import Kind  # It imports dataclasses, which is slow.

    return [{"kind": Kind.LAZY.key, "message": Kind.LAZY(kind=type(output).__name__).message}]


def _is_lazy(output: Any) -> bool:
    kind = type(output)
    if hasattr(kind, "add_done_callback"):  # A future is lazy only until it is done.
        return not output.done()
    if hasattr(kind, "read") or hasattr(kind, "fetchone"):  # Files and cursors are iterators, but not lazy.
        return False
    is_lazy_frame = kind.__name__ == "LazyFrame" or hasattr(kind, "__dask_scheduler__")
    return is_lazy_frame or any(hasattr(kind, name) for name in ("__next__", "__anext__", "__await__"))


def check(workload: Any, output: object) -> None:
    # `return output == expected` is an easy slip, and would otherwise be a check that cannot fail.
    if hasattr(workload, "check") and _is_false(workload.check(output)):
        raise UsageError("check returned False")


def metrics(workload: Any, output: object) -> dict[str, Any]:
    values = plain(workload.metrics(output)) if hasattr(workload, "metrics") else {}
    if not isinstance(values, dict):
        raise UsageError(f"metrics must return a dict, not {type(values).__name__}")
    return values


def number_type(output: object) -> str | None:
    """Returns the floating-point type of an array of any library, or of the first of several."""
    first = output[0] if isinstance(output, tuple | list) and output else output
    name = str(getattr(first, "dtype", "")).rpartition(".")[2]
    return name if name in ("float64", "float32", "float16", "bfloat16") else None


def _is_false(result: Any) -> bool:
    is_scalar_array = getattr(result, "shape", None) == () and hasattr(result, "item")
    return (result.item() if is_scalar_array else result) is False
