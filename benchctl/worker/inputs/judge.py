"""Holds a side's call against the reference's answer, in a process in which no side's code has run."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from benchctl.common.errors import UsageError, describe, is_out_of_memory
from benchctl.common.judging import Draw, Expectation, JudgeCall, Ruling, WantPiece
from benchctl.worker.inputs import mailbox
from benchctl.worker.inputs.arrays import Array
from benchctl.worker.inputs.parts import OUTPUT
from benchctl.worker.inputs.reference import Answer, Reference
from benchctl.worker.inputs.yardsticks import Yardsticks, is_as_given

if TYPE_CHECKING:
    from benchctl.worker.inputs.tolerance import Difference

_STUDIED_DRAWS = 2


class _SideIsGone(Exception):
    pass


class Judge:
    def __init__(self, reference: Reference) -> None:
        self._reference, self._yardsticks = reference, Yardsticks(reference)
        self._answer: Answer | None = None
        self._is_finite_as_given = True

    def expect(self, draw: Draw) -> Expectation:
        """Negated or scaled inputs that the reference refuses, or overflows on, are of no use."""
        self._answer = None
        try:
            answer = self._reference.answer(draw)
        except Exception as error:
            if is_as_given(draw) or is_out_of_memory(describe(error)):
                raise
            self._reference.synchronize()  # This raises if the refusal has broken the GPU's context.
            return Expectation(is_usable=False, changed_arguments=[], digests={})
        is_finite = all(map(_is_finite, answer.arrays.values()))
        if is_as_given(draw):
            _refuse_empty(answer)
            self._is_finite_as_given &= is_finite
        is_usable = is_finite or not self._is_finite_as_given
        if is_usable:
            self._answer = answer
            self._yardsticks.note_sizes(answer)
        return Expectation(
            is_usable=is_usable, changed_arguments=answer.changed_arguments, digests=answer.digests_before
        )

    def study(self) -> tuple[list[str], list[str]]:
        """Returns the arguments that the reference changes, and the outputs that no input changes."""
        changed, digests, is_any_number = set[str](), [], False
        for seed in range(_STUDIED_DRAWS):
            self.expect((seed, 1, None))
            assert self._answer
            changed.update(self._answer.changed_arguments)
            digests.append({place: array.digest() for place, array in self._answer.arrays.items()})
            is_any_number |= not digests[-1] or not all(map(_is_all_nan, self._answer.arrays.values()))
        if not is_any_number:
            raise UsageError("the reference returns only NaN for these inputs, so nothing can be checked")
        return sorted(changed), [p for p in digests[0] if len({one.get(p) for one in digests}) == 1]

    def rule(self, call: JudgeCall, ask: Callable[[WantPiece], Any]) -> Ruling:
        assert self._answer
        if fault := next(_faults_of_form(self._answer, call), None):
            return Ruling(fault=fault, absolute=math.inf, relative=math.inf)
        try:
            return self._rule_on_values(self._answer, call, ask)
        except _SideIsGone:
            return Ruling()

    def _rule_on_values(self, answer: Answer, call: JudgeCall, ask: Callable[[WantPiece], Any]) -> Ruling:
        yardsticks, flags = self._yardsticks, (call.rtol, call.atol)

        def compared(place: str) -> Difference:
            array, difference = answer.arrays[place], yardsticks.new_difference(answer, place, *flags)
            for start, expected in mailbox.pieces(array):
                if (got := mailbox.receive_piece(array, expected, place, start, ask)) is None:
                    raise _SideIsGone
                difference.add(array, expected, got)
            return difference

        def failing(differences: dict[str, Difference]) -> list[str]:
            beyond = [place for place, difference in differences.items() if difference.excess > 1]
            is_default = flags == (None, None)
            return [p for p in beyond if not (is_default and yardsticks.excuse(answer, p, differences[p]))]

        def needed_atol(place: str) -> float:
            found, growth = differences[place], yardsticks.growth(answer, place)
            return found.relative * found.size / growth if answer.arrays[place].is_float else found.absolute

        differences = {place: compared(place) for place in answer.arrays if place in call.at_hand}
        lacked_memory = False
        # The wider type is slow, so it is tried only where the answer hangs on it.
        if suspects := [place for place in failing(differences) if answer.arrays[place].is_float]:
            lacked_memory = not yardsticks.calibrate(answer, suspects, measures_error=flags == (None, None))
            differences |= {place: compared(place) for place in suspects}
        faults = [_wrong_value(p, answer.arrays[p], differences[p]) for p in failing(differences)]
        return Ruling(
            fault=faults[0] if faults else None,
            absolute=max((d.absolute for d in differences.values()), default=0.0),
            relative=max((d.relative for d in differences.values()), default=0.0),
            needed_atol=max(map(needed_atol, differences), default=0.0),
            lacked_memory=lacked_memory and bool(faults),
        )


def _is_finite(array: Array) -> bool:
    return not array.is_float or _holds_for_all(array.xp.isfinite, array)


def _is_all_nan(array: Array) -> bool:
    return array.is_float and _holds_for_all(array.xp.isnan, array)


def _holds_for_all(test: Callable[[Any], Any], array: Array) -> bool:
    pieces = (piece for _, piece in mailbox.pieces(array))
    widened = (array.cast(piece, "float32") if piece.dtype.itemsize == 1 else piece for piece in pieces)
    return all(bool(test(piece).all()) for piece in widened)


def _refuse_empty(answer: Answer) -> None:
    if answer.layout.get(OUTPUT) == "None" and not answer.changed_arguments:
        raise UsageError("the reference returns nothing and changes no argument, so nothing can be checked")


def _faults_of_form(answer: Answer, call: JudgeCall) -> Iterator[str]:
    for place in {**answer.layout, **call.layout}:
        own, expected = call.layout.get(place, "absent"), answer.layout.get(place, "absent")
        if own != expected:
            yield f"{place} is {own}, and the reference's is {expected}"
    changed = answer.changed_arguments
    for place in {**answer.digests, **call.digests}:
        if call.digests.get(place) == answer.digests.get(place):
            continue
        if place not in changed:
            yield f"the call changes {place}, which the reference leaves as it is"
        elif place in answer.arrays and place not in call.at_hand:
            yield f"the call does not change {place} as the reference does"


def _wrong_value(place: str, array: Array, difference: Difference) -> str:
    position, value, expected = difference.worst
    position //= 2 if array.dtype.startswith("complex") else 1
    index = ", ".join(map(str, np.unravel_index(position, array.shape)))
    where = f"{place}[{index}]" if index else place
    fault = f"{where} is {value:.8g}, and the reference's is {expected:.8g}"
    return f"{fault}; a NaN may mean that it was never written" if math.isnan(value) else fault
