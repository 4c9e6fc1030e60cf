"""The exceptions that carry a message for the user rather than a fault."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


class Skip(Exception):
    """Raised by a workload or a backend for a case that this machine cannot run. Give the reason."""


class UsageError(Exception):
    """Bad usage or input. The message names the cause, and is shown without a traceback."""


class ReportedFailure(Exception):
    """A trial's failure, as the tool that ran it has put it."""

    def __init__(self, reason: str, details: str | None) -> None:
        super().__init__(reason)
        self.details = details


def unknown(kind: str, name: object, choices: Iterable[object]) -> UsageError:
    """The error for a mistyped name, with the valid choices."""
    listed = ", ".join(map(str, choices))
    advice = f"choose from: {listed}" if listed else "there are none to choose from"
    return UsageError(f"unknown {kind} {name!r}; {advice}")


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
