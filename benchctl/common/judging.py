"""The messages by which a side's calls are held against the reference's. `protocol` carries them."""

from __future__ import annotations

from benchctl.common.protocol import Message, Request

Draw = tuple[int, float, str | None]
"""One set of inputs has a seed, a factor, and the only argument that gets the factor, or None for all."""


class Inputs(Message):
    float_arguments: list[str]
    size_bytes: int
    changed_arguments: list[str]
    constant_outputs: list[str]


class DescribeInputs(Request[Inputs]): ...


class Weights(Message):
    have_changed: bool


class AdoptWeights(Request[Weights]):
    """A torch module takes the reference's weights in place of those that its constructor drew."""


class ShownCall(Message):
    """This describes one call's results. Their values stay in the worker until WantPiece asks for them."""

    draw: Draw | None
    """This is None if there is no call left to show."""
    layout: dict[str, str]
    """Each part of the output and the arguments has its type and shape, or its value if it is no number."""
    digests: dict[str, int]
    """Each part of the arguments has a digest of what it holds after the call."""
    at_hand: list[str]
    """The values of these parts can be asked for."""
    unfinished: str | None = None
    """This part of the output was still being written after the call had returned."""


class ShowCall(Request[ShownCall]):
    """With a draw, the worker makes an untimed call. Without one, it shows a timed call that it has kept."""

    draw: Draw | None = None
    makes_call: bool = True
    """Without a call, the digests are those of the arguments as they were made."""


class Expectation(Message):
    is_usable: bool
    """The reference has given a finite answer."""
    changed_arguments: list[str]
    digests: dict[str, int]
    """These are of the arguments as they were made."""


class Expect(Request[Expectation]):
    """This request and the next go to a judge, which is a worker of the first side that times nothing."""

    draw: Draw


class Ruling(Message):
    fault: str | None = None
    absolute: float = 0
    relative: float = 0
    needed_atol: float = 0
    """This, with `relative` as the rtol, would have been just enough."""
    lacked_memory: bool = False
    """The reference's own error is unknown for want of memory."""


class Piece(Request["WantPiece | Ruling"]):
    data: bytes | None = None
    """This is None if the values are in the judge's mailbox on the GPU."""
    is_lost: bool = False


class WantPiece(Request[Piece]):
    """The engine passes this from the judge to the side, and the side's reply back."""

    place: str
    start: int
    stop: int
    mailbox: bytes | None


class JudgeCall(Request["WantPiece | Ruling"]):
    """The judge holds a side's call against its answer to the last Expect."""

    layout: dict[str, str]
    digests: dict[str, int]
    at_hand: list[str]
    rtol: float | None
    atol: float | None
