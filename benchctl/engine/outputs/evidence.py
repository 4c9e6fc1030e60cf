"""What the checks of one side's calls add up to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from benchctl.common.judging import Draw, Ruling
from benchctl.engine import tuning
from benchctl.engine.outputs.finding import Errors, Finding

# Scaled inputs that need this many times the tolerance get a second piece of advice, without them.
_NOTABLY_WORSE = 10


@dataclass
class Evidence:
    is_screened: bool = False
    """The side has passed the untimed calls, which include the negated and scaled inputs."""
    adopts_weights: bool = False
    timed_calls: int = 0
    fault: str | None = None
    """This is the first fault, with the inputs on which it showed."""
    lacked_memory: bool = False
    _fails_as_given: bool = False
    _shown: Errors = Errors()  # noqa: RUF009
    """Scaled inputs have errors of another size, so they count here only where they fail."""
    _as_given: Errors = Errors()  # noqa: RUF009
    _everywhere: Errors = Errors()  # noqa: RUF009

    def add(self, draw: Draw, ruling: Ruling, is_timed: bool) -> None:
        errors, is_as_given = Errors(ruling.absolute, ruling.relative, ruling.needed_atol), draw[1] == 1
        self.timed_calls += is_timed
        self._everywhere = self._everywhere.joined(errors)
        if is_as_given:
            self._as_given = self._as_given.joined(errors)
        if is_as_given or ruling.fault:
            self._shown = self._shown.joined(errors)
        if ruling.fault:
            call = "in a timed call on" if is_timed else "on"
            self.fault = self.fault or f"{call} {described(draw)}, {ruling.fault}"
            self._fails_as_given |= is_as_given
            self.lacked_memory |= ruling.lacked_memory

    @property
    def could_pass(self) -> bool:
        """Some tolerance would let the side pass, so further checks still improve the advice."""
        return self._everywhere.is_finite

    def finding(self) -> Finding:
        if self.fault:
            advice = self._everywhere.advice()
            if not self._fails_as_given:
                advice += "; if such inputs cannot occur, add --inputs-as-given"
            elif self._everywhere.relative > _NOTABLY_WORSE * self._as_given.relative:
                advice += f"{self._as_given.advice()} with --inputs-as-given"
            if self.lacked_memory:
                advice += "; the reference's own error is unknown, since memory ran out"
            return Finding("different", self.fault + advice, self._shown)
        if self.timed_calls >= tuning.CHECKED_CALLS:
            return Finding("equal", None, self._shown)
        reason = f"only {self.timed_calls} of the {tuning.CHECKED_CALLS} timed calls have been checked"
        return Finding("unknown", reason, self._shown if self.is_screened else None)

    def fields(self) -> dict[str, Any]:
        return self.finding().fields() | {"checked_calls": self.timed_calls}


def described(draw: Draw) -> str:
    return f"the inputs (seed {draw[0]}) {change_of(draw)}".strip()


def change_of(draw: Draw) -> str:
    _, factor, only_place = draw
    change = "" if factor == 1 else "negated" if factor == -1 else f"multiplied by {factor:g}"
    return f"with {only_place} {change}" if only_place else change
