"""Works out the reference's answers, in its own type and in a wider one."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from benchctl.common.judging import Draw
from benchctl.worker.inputs import tolerance
from benchctl.worker.inputs.arrays import Array
from benchctl.worker.inputs.maker import InputMaker
from benchctl.worker.inputs.parts import (
    Parts,
    argument_parts,
    arrays_among,
    digests_of,
    layout_of,
    output_parts,
    with_arrays_replaced,
)
from benchctl.worker.inputs.subjects import Subject

_NOISE_LENGTH = 1 << 20


@dataclass(frozen=True)
class Answer:
    draw: Draw
    layout: dict[str, str]
    arrays: dict[str, Array]
    """These are copies of the output's arrays, and of the arguments that the call changed."""
    digests_before: dict[str, int]
    digests: dict[str, int]
    step: float
    """This is one rounding step of the type in which the reference computes."""
    input_length: int
    """The longest argument has this many values."""

    @property
    def changed_arguments(self) -> list[str]:
        return [place for place, digest in self.digests.items() if self.digests_before.get(place) != digest]


class Reference:
    def __init__(self, subject: Subject, maker: InputMaker, synchronize: Callable[[], None]) -> None:
        self._subject, self._maker, self.synchronize = subject, maker, synchronize

    def answer(self, draw: Draw) -> Answer:
        arguments = self._maker.make(draw)
        before = digests_of(argument_parts(arguments))
        output = output_parts(self._called(self._subject.call, arguments), is_strict=True)
        after = argument_parts(arguments)
        digests = digests_of(after)
        results = arrays_among(output | {p: a for p, a in after.items() if before.get(p) != digests[p]})
        given = arrays_among(after).values()
        dtypes = [a.dtype for a in (*given, *results.values()) if a.is_float]
        length = max((math.prod(array.shape) for array in given), default=1)
        layout = layout_of(output | after)
        del arguments, after, given  # The copies can then take the memory of the arguments.
        # The reference may write every answer into the same buffer.
        copies = {place: array.copy() for place, array in results.items()}
        return Answer(draw, layout, copies, before, digests, tolerance.working_step(dtypes), length)

    def rerun(self, answer: Answer, is_wide: bool) -> dict[str, Array]:
        """Runs the reference on the same inputs, each moved by up to one rounding step.

        A rewrite that rounds its inputs' terms in another order errs as if they had been moved so.
        """
        widen = tolerance.wider if is_wide else str
        with ExitStack() as stack:

            def jittered(_: str, array: Array) -> Any:
                if not array.is_float:
                    return array.value
                if is_wide:
                    stack.enter_context(array.wide_context())
                widened = array.widened(widen(array.dtype))
                _jitter(widened, answer.step)
                return array.as_argument(widened)

            arguments = with_arrays_replaced(self._maker.make(answer.draw), jittered)
            call = self._subject.widened(widen) if is_wide else self._subject.call
            parts: Parts = output_parts(self._called(call, arguments)) | argument_parts(arguments)
        return {
            place: array
            for place, array in arrays_among(parts).items()
            if place in answer.arrays and array.shape == answer.arrays[place].shape
        }

    def _called(self, call: Callable[..., Any], arguments: list[Any]) -> object:
        self.synchronize()
        output = call(*arguments)
        self.synchronize()
        return output


def _jitter(array: Array, step: float) -> None:
    """Whole numbers stay, since they may be labels or masks that the reference compares exactly."""
    flat = array.flat()
    noise = array.from_host(_noise()[: len(flat)] * step)
    for start in range(0, len(flat), _NOISE_LENGTH):
        piece = flat[start : start + _NOISE_LENGTH]
        piece[...] = array.xp.where(piece == piece.round(), piece, piece + piece * noise[: len(piece)])


@cache
def _noise() -> Any:
    return np.random.default_rng(0).uniform(-1, 1, _NOISE_LENGTH)
