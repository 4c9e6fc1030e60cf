"""The exceptions that carry a message for the user rather than a fault."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


class Skip(Exception):
    """A workload or a backend raises this, with the reason, for a case that this machine cannot run."""


class UsageError(Exception):
    """The usage or the input is bad. The message names the cause, and is shown without a traceback."""


class ReportedFailure(Exception):
    """A trial has failed, and the tool that ran it has already worded the reason and the details."""

    def __init__(self, reason: str, details: str | None, timeout_s: float | None = None) -> None:
        super().__init__(reason)
        self.details, self.timeout_s = details, timeout_s


def unknown(kind: str, name: object, choices: Iterable[object]) -> UsageError:
    """Returns the error for a mistyped name, with the valid choices."""
    listed = ", ".join(map(str, choices))
    advice = f"choose from: {listed}" if listed else "there are none to choose from"
    return UsageError(f"unknown {kind} {name!r}; {advice}")


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def is_out_of_memory(description: str) -> bool:
    """This goes by what `describe` gives, since torch and JAX raise other types than MemoryError."""
    text = description.lower()
    is_said = any(words in text for words in ("out of memory", "can't allocate memory", "_alloc_failed"))
    return "memoryerror" in text or (is_said and ("runtimeerror" in text or "acceleratorerror" in text))
