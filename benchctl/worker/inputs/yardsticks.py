"""What the judge has learnt of each part of the output: its typical size, and the reference's own error."""

from __future__ import annotations

import math

from benchctl.common.errors import describe, is_out_of_memory
from benchctl.common.judging import Draw
from benchctl.worker.inputs import mailbox, tolerance
from benchctl.worker.inputs.arrays import Array
from benchctl.worker.inputs.reference import Answer, Reference
from benchctl.worker.inputs.tolerance import Difference, OwnError, Tolerance

_Key = tuple[float, str | None, str]

# Fewer values than this say little of their typical size and error, so this many more draws are looked at.
_FEW_VALUES, _FURTHER_DRAWS = 64, 8
# A formula such as exp(x) - 1 has the same absolute error on small inputs, which is no fault of a kernel.
_LEAST_SHARE_OF_GIVEN_SIZE = 0.1
# A reference that is further than this from itself draws random numbers or has steps, and excuses nothing.
_LARGEST_USABLE_ERROR = 0.05
# An output that shrinks to this share in a wider type may be only the rounding noise around a true zero.
_NOISE_SHARE = 0.01
# Such noise says nothing of a side's quality, so it counts this many times.
_NOISE_FACTOR = 25


def is_as_given(draw: Draw) -> bool:
    return draw[1] == 1


class Yardsticks:
    """A yardstick is the typical size of one place in the output, with the reference's own error there.

    Each place has one for the inputs as given, and one for each way of negating or scaling them.
    """

    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._sizes: dict[_Key, float] = {}
        self._own_errors: dict[_Key, OwnError] = {}
        self._large_errors: dict[tuple[Draw, str], OwnError] = {}
        """These hold for their own draw alone."""
        self._tried_as_given: set[str] = set()
        self._agreeing_reruns: set[tuple[str, bool]] = set()

    def note_sizes(self, answer: Answer) -> None:
        for place, array in answer.arrays.items():
            size, key = tolerance.typical_size(array, array.flat()), _key(answer, place)
            self._sizes[key] = max(size, self._sizes.get(key, 0)) if _has_few_values(array) else size

    def _size(self, answer: Answer, place: str) -> float:
        return max(self._sizes[_key(answer, place)], _LEAST_SHARE_OF_GIVEN_SIZE * self._given_size(place))

    def _given_size(self, place: str) -> float:
        return self._sizes.get((1, None, place), 0)

    def growth(self, answer: Answer, place: str) -> float:
        """--atol is meant for the inputs as given, so it grows with an output that scaling has enlarged."""
        given = self._given_size(place)
        return max(self._size(answer, place) / given, 1) if given else 1

    def new_difference(
        self, answer: Answer, place: str, rtol: float | None = None, atol: float | None = None
    ) -> Difference:
        array = answer.arrays[place]
        sum_length = answer.input_length / max(math.prod(array.shape), 1)
        floor = tolerance.floor_of(array.dtype, answer.step, sum_length)
        if not array.is_float:  # An index that is off by a small share of itself is wrong all the same.
            allowed = Tolerance(atol or 0)
        elif atol is None:
            allowed = Tolerance(of_size=floor if rtol is None else rtol)
        else:
            allowed = Tolerance(atol * self.growth(answer, place), floor if rtol is None else rtol)
        return Difference(self._size(answer, place), allowed, skips_non_finite=not is_as_given(answer.draw))

    def excuse(self, answer: Answer, place: str, difference: Difference) -> bool:
        errors = self._own_errors.get(_key(answer, place)), self._large_errors.get((answer.draw, place))
        return any(error.excuses(difference) for error in errors if error)

    def calibrate(self, answer: Answer, places: list[str], measures_error: bool) -> bool:
        """Learns the typical size at these places and, with `measures_error`, the reference's own error.

        Returns False if the memory ran out while the reference was run again for that.
        """
        seed, factor, only_place = answer.draw
        if measures_error and not is_as_given(answer.draw) and not self._tried_as_given.issuperset(places):
            self._tried_as_given.update(places)
            self.calibrate(self._reference.answer((seed, 1, None)), places, measures_error)
        count = _FURTHER_DRAWS if any(_has_few_values(answer.arrays[place]) for place in places) else 0
        answers = [
            answer,
            *(self._reference.answer((seed + 1 + n, factor, only_place)) for n in range(count)),
        ]
        for other in answers:
            self.note_sizes(other)
        has_memory = True
        for other in answers if measures_error else ():
            # A reference that is itself a kernel may refuse a wider type, or misread it.
            left, true_zeros = set(places), set[str]()
            for is_wide in (True, False):
                try:
                    rerun = self._reference.rerun(other, is_wide) if left else {}
                except Exception as error:
                    has_memory &= not is_out_of_memory(describe(error))
                    self._reference.synchronize()
                    continue
                for place in rerun.keys() & left:
                    if is_wide and _vanishes(other.arrays[place], rerun[place]):
                        true_zeros.add(place)
                    elif self._note_error(other, place, rerun[place], is_wide, place in true_zeros):
                        left.remove(place)
        return has_memory

    def _note_error(self, answer: Answer, place: str, rerun: Array, is_wide: bool, is_zero: bool) -> bool:
        """Returns whether the error is of use."""
        array, other, key = answer.arrays[place], rerun.flat(), _key(answer, place)
        difference = self.new_difference(answer, place)
        for start, expected in mailbox.pieces(array):
            difference.add(array, expected, other[start : start + len(expected)])
        error = OwnError(difference.relative, difference.rms)
        if not math.isfinite(error.largest):
            return False
        # Only rounding noise both vanishes in a wider type, and changes altogether with one rounding step.
        if is_noise := is_zero and error.rms > _LARGEST_USABLE_ERROR:
            error = OwnError(_NOISE_FACTOR * error.largest, _NOISE_FACTOR * error.rms)
        if is_noise or error.largest <= _LARGEST_USABLE_ERROR:
            self._own_errors[key] = error.joined(self._own_errors.get(key, error))
            self._agreeing_reruns |= {(place, is_wide)} if is_as_given(answer.draw) else set()
            return True
        # Scaled inputs may be ill-conditioned. That is believed of a rerun that agrees on those as given.
        if is_trusted := not is_as_given(answer.draw) and (place, is_wide) in self._agreeing_reruns:
            self._large_errors[answer.draw, place] = error
        return is_trusted


def _vanishes(array: Array, wide: Array) -> bool:
    return float(abs(wide.flat()).max()) < _NOISE_SHARE * tolerance.typical_size(array, array.flat())


def _key(answer: Answer, place: str) -> _Key:
    return answer.draw[1], answer.draw[2], place


def _has_few_values(array: Array) -> bool:
    return math.prod(array.shape) < _FEW_VALUES
