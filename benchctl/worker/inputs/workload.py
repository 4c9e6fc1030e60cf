"""The workload whose every call gets new inputs, and which answers the engine's questions about its calls."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from benchctl.common.judging import (
    AdoptWeights,
    DescribeInputs,
    Draw,
    Expect,
    Inputs,
    JudgeCall,
    ShowCall,
    ShownCall,
    WantPiece,
    Weights,
)
from benchctl.worker.inputs.arrays import Array
from benchctl.worker.inputs.judge import Judge
from benchctl.worker.inputs.kept import CallResult, KeptCalls
from benchctl.worker.inputs.maker import InputMaker
from benchctl.worker.inputs.parts import argument_parts, arrays_among, digests_of, layout_of, output_parts
from benchctl.worker.inputs.reference import Reference
from benchctl.worker.inputs.subjects import Subject
from benchctl.worker.libraries import Libraries

if TYPE_CHECKING:
    from benchctl.common.protocol import InputTerms, Message

# The current stream is held up for this long, in which the host queues all of a call's work behind it.
_STALL_S = 2e-3
_LARGE_BYTES = 1e9
_M_PERTURB = -6  # With this option set to 1, glibc fills what it hands out with a huge negative number.


class FreshInputs:
    _subject: Subject
    _maker: InputMaker

    def __init__(self, build: Callable[[Any], tuple[Subject, InputMaker]], terms: InputTerms) -> None:
        self._build, self._terms, self._seeds = build, terms, count(terms["first_seed"])
        self._draw: Draw = (0, 1, None)
        self._arguments: list[Any] = []
        self._output: object = None
        self._shown: CallResult | None = None
        self.meter = KeptCalls(terms["kept_calls"], self._latest_copy)

    def setup(self, backend: Any) -> None:
        self._subject, self._maker = self._build(backend)
        self._call = self._subject.call
        self.has_adopted = self._terms["adopts_weights"] and self._subject.adopt_weights()
        self._maker.study(self._terms["may_scale"])
        self._libraries = Libraries(backend)
        self._libraries.discover()
        self._judge = Judge(Reference(self._subject, self._maker, self._libraries.wait))
        self._release_if_large()
        if "triton" in sys.modules and self._libraries.on_gpu:
            with suppress(Exception):  # If Triton does not work here, the side's own call will say so.
                from benchctl.worker.inputs.triton_start import start_triton

                start_triton()

    def _release_if_large(self) -> None:
        """An allocator keeps what it has once needed, which would leave the other processes too little."""
        if self._maker.size_bytes > _LARGE_BYTES:
            self._libraries.release()

    @property
    def ignores_seed(self) -> bool:
        return self._maker.ignores_seed

    def reset(self) -> None:
        self._renew((next(self._seeds), 1, None))

    def run(self) -> object:
        self._output = output = self._call(*self._arguments)
        return output

    def _renew(self, draw: Draw) -> None:
        """The spoilt output is freed after the inputs are made, so that the next output gets its memory."""
        self._spoil_results()
        self._arguments, self._shown = [], None
        self._draw, self._arguments = draw, self._maker.make(draw)
        self._output = None

    def _spoil_results(self) -> None:
        for place, array in self._results().items() if self._terms["kept_calls"] else ():
            if place not in self._terms["constant_outputs"]:
                array.spoil()

    def _results(self) -> dict[str, Array]:
        arrays = arrays_among(output_parts(self._output))
        if changed := self._terms["changed_arguments"]:
            arrays |= {p: a for p, a in arrays_among(argument_parts(self._arguments)).items() if p in changed}
        return arrays

    def _latest_copy(self) -> CallResult:
        """The copy comes first, so that it holds the output as it was when the call returned."""
        return self._latest({place: array.copy() for place, array in self._results().items()})

    def _latest(self, arrays: dict[str, Array]) -> CallResult:
        arguments = argument_parts(self._arguments)
        layout = layout_of(output_parts(self._output) | arguments)
        return CallResult(self._draw, layout, digests_of(arguments), arrays)

    def answer(self, request: Message, exchange: Callable[[Message], Message | None]) -> Message:
        self._libraries.discover()
        with np.errstate(all="ignore"):
            reply = self._reply(request, exchange)
        if isinstance(request, DescribeInputs | Expect | JudgeCall) or (
            isinstance(request, ShowCall) and request.draw
        ):
            self._release_if_large()
        return reply

    def _reply(self, request: Message, exchange: Callable[[Message], Message | None]) -> Message:
        match request:
            case DescribeInputs():
                changed, constant = self._judge.study()
                return Inputs(
                    float_arguments=self._maker.float_places,
                    size_bytes=self._maker.size_bytes,
                    changed_arguments=changed,
                    constant_outputs=constant,
                )
            case AdoptWeights():
                self.has_adopted = self._subject.adopt_weights()
                return Weights(have_changed=self.has_adopted)
            case ShowCall():
                return self._show(request)
            case WantPiece() if self._shown:
                return self._shown.piece(request)
            case Expect():
                return self._judge.expect(request.draw)
            case JudgeCall():
                return self._judge.rule(request, exchange)
        raise ValueError(f"{type(request).__name__} came at the wrong time")

    def _show(self, request: ShowCall) -> ShownCall:
        self._shown = None
        if not request.draw:
            self._shown = self.meter.next_call()
        elif request.makes_call:
            self._shown = self._untimed_call(request.draw)
        else:
            self._renew(request.draw)
            self._shown = self._latest({})
        return self._shown.shown() if self._shown else ShownCall(draw=None, layout={}, digests={}, at_hand=[])

    def _untimed_call(self, draw: Draw) -> CallResult:
        """Calls as a program would, with no wait for the device before or after.

        Behind the stalls, work on a stream that does not wait for the current one reads inputs that are yet
        to be written. Work for which the current stream does not wait is unfinished when the sums are taken.
        """
        stall = getattr(self._libraries.lead, "stall", lambda _: None)
        stall(_STALL_S)
        self._renew(draw)
        stall(_STALL_S)
        with _filling_new_memory():
            self.run()
        results = self._results()
        sums = {place: array.sums() for place, array in results.items()}
        self._libraries.wait()
        unfinished = (p for p, array in results.items() if array.digest(sums[p]) != array.digest())
        at_hand = arrays_among(argument_parts(self._arguments)) | results
        return replace(self._latest(at_hand), unfinished=next(unfinished, None))


@contextmanager
def _filling_new_memory() -> Iterator[None]:
    """Large arrays get new pages, which are all zeros, and those would pass for zeros that were written."""
    set_option = getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None
    if set_option:
        set_option(_M_PERTURB, 1)
    try:
        yield
    finally:
        if set_option:
            set_option(_M_PERTURB, 0)
