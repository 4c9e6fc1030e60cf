"""What a check has found out about a side's outputs, and which tolerance would have let them pass."""

import math
from dataclasses import dataclass
from typing import Any, Literal

# The suggested tolerance is this many times the error that was seen, since the next inputs will differ.
_MARGIN = 3


@dataclass(frozen=True)
class Errors:
    absolute: float = 0
    relative: float = 0
    """This is a share of the value, or of its array's typical size where that is larger."""
    needed_atol: float = 0
    """This, with `relative` as the rtol, would have been just enough."""

    def joined(self, other: "Errors") -> "Errors":
        return Errors(*map(max, vars(self).values(), vars(other).values()))

    @property
    def is_finite(self) -> bool:
        return all(map(math.isfinite, vars(self).values()))

    def advice(self) -> str:
        if not self.is_finite:
            return ""
        only = "only " if self.relative >= 1 else ""
        return (
            f"; {only}--rtol {_rounded_up(self.relative)} --atol {_rounded_up(self.needed_atol)} would pass"
        )


NO_NUMBER = Errors(math.inf, math.inf, math.inf)
"""Outputs of another shape or type, or with a NaN, are beyond every tolerance."""


@dataclass(frozen=True)
class Finding:
    outputs: Literal["equal", "different", "unknown"]
    reason: str | None = None
    errors: Errors | None = None

    def fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"outputs": self.outputs, "outputs_reason": self.reason}
        if self.errors and self.errors.is_finite:
            fields["error"] = {"absolute": self.errors.absolute, "relative": self.errors.relative}
        return fields


def _rounded_up(error: float) -> str:
    """Returns the error with its margin, to one digit."""
    if not error:
        return "0"
    unit = 10.0 ** math.floor(math.log10(_MARGIN * error))
    return f"{math.ceil(_MARGIN * error / unit) * unit:g}"
