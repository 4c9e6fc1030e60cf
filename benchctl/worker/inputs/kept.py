"""Keeps the results of timed calls that are chosen at random, until the engine has them checked."""

from __future__ import annotations

import random
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from benchctl.common.judging import Draw, Piece, ShownCall, WantPiece
from benchctl.worker.inputs import mailbox
from benchctl.worker.inputs.arrays import Array

if TYPE_CHECKING:
    from collections.abc import Callable


# The copies take at most this much memory, or that of one output. The engine then collects them more often.
_MOST_KEPT_BYTES = 1 << 26


@dataclass(frozen=True)
class CallResult:
    draw: Draw
    layout: dict[str, str]
    digests: dict[str, int]
    arrays: dict[str, Array]
    unfinished: str | None = None
    _flat: dict[str, Any] = field(default_factory=dict, init=False)

    def shown(self) -> ShownCall:
        return ShownCall(
            draw=self.draw,
            layout=self.layout,
            digests=self.digests,
            at_hand=list(self.arrays),
            unfinished=self.unfinished,
        )

    def piece(self, wanted: WantPiece) -> Piece:
        array = self.arrays[wanted.place]
        if wanted.place not in self._flat:  # Flattening may copy the whole array.
            self._flat[wanted.place] = array.flat()
        return mailbox.send_piece(array, self._flat[wanted.place], wanted)

    def spoil(self) -> None:
        for array in self.arrays.values():
            array.spoil()


class KeptCalls:
    """This meter draws a reservoir sample, so every timed call is as likely to be checked as any other."""

    def __init__(self, most_calls: int, latest_copy: Callable[[], CallResult]) -> None:
        self._most_calls, self._latest_copy = most_calls, latest_copy
        self._kept: list[CallResult] = []
        self._handed_out: CallResult | None = None
        self._seen, self._rng = 0, random.Random()

    def before_sample(self) -> None:
        pass

    def after_sample(self) -> None:
        self._seen += 1
        if len(self._kept) == self._most_calls:
            if not self._kept or (at := self._rng.randrange(self._seen)) >= len(self._kept):
                return
            self._kept.pop(at).spoil()
        self._kept.append(self._latest_copy())
        size_bytes = sum(array.size_bytes for array in self._kept[-1].arrays.values())
        self._most_calls = max(min(self._most_calls, _MOST_KEPT_BYTES // max(size_bytes, 1)), len(self._kept))

    def next_call(self) -> CallResult | None:
        """Hands out a call in place of the last one. The engine asks until none is left."""
        if self._handed_out:
            self._handed_out.spoil()
        self._handed_out, self._seen = self._kept.pop() if self._kept else None, 0
        return self._handed_out

    def fields(self, sample_count: int) -> dict[str, Any]:
        return {}
