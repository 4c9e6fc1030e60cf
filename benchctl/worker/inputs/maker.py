"""Calls the user's function for inputs, so that a seed gives the same content in every process."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np

from benchctl.common.errors import UsageError
from benchctl.common.judging import Draw
from benchctl.worker.inputs.arrays import Array
from benchctl.worker.inputs.libraries import TorchArray
from benchctl.worker.inputs.parts import (
    argument_parts,
    arrays_among,
    digests_of,
    is_scalable,
    with_arrays_replaced,
)
from benchctl.worker.seeding import seeded_alike

if TYPE_CHECKING:
    from benchctl.common.protocol import Point

# Inputs that ignore the seed are scaled by a factor that follows from it, so that calls still differ. The
# multiples of this number are spread most evenly, so no two seeds in a row get factors that are close.
_GOLDEN_RATIO = 0.6180339887498949


class InputMaker:
    def __init__(self, function: Callable[..., Any], name: str, keywords: Point, backend: Any) -> None:
        """A keyword `seed` gets each call's seed."""
        self._function, self._name, self._keywords = function, name, keywords
        self._torch_device = backend.device if backend.name == "torch" else None
        self._draws_on_device = self._torch_device not in (None, "cpu")
        self._generators = list(filter(_is_generator, getattr(function, "__globals__", {}).values()))
        self._shared_places: set[str] = set()
        self.ignores_seed = False
        self.float_places: list[str] = []
        self.size_bytes = 0

    def study(self, may_scale: bool) -> None:
        """Two calls show whether the function heeds the seed, and which arrays it hands out again."""
        try:
            if self._draws_on_device:
                self._called(0)
        except (RuntimeError, TypeError):  # The function may mix what it draws with tensors of the CPU's.
            self._draws_on_device = False
        first, second = (argument_parts(self._called(seed)) for seed in (0, 1))
        arrays, again = arrays_among(first), arrays_among(second)
        self._shared_places = {p for p in arrays.keys() & again if arrays[p].storage() == again[p].storage()}
        self.size_bytes = sum(array.size_bytes for array in arrays.values())
        self.ignores_seed = digests_of(first) == digests_of(second)
        self.float_places = [p for p, a in arrays.items() if is_scalable(a)]
        if self.ignores_seed and not (may_scale and self.float_places):
            raise UsageError(
                f"{self._name} returns the same arrays, numbers and text under every seed, so a side could "
                "return its last output; let it draw from a generator that it does not seed, or take `seed`"
            )

    def make(self, draw: Draw) -> list[Any]:
        seed, factor, only_place = draw
        own_factor = 1 - seed * _GOLDEN_RATIO % 1 / 2 if self.ignores_seed else 1

        def adapted(place: str, array: Array) -> Any:
            total = own_factor * (factor if only_place in (None, place) else 1)
            if array.is_float and total != 1:
                return array.laid_out_alike(array.scaled(total))
            return array.laid_out_alike(array.copy().value) if place in self._shared_places else array.value

        with np.errstate(all="ignore"):
            return with_arrays_replaced(self._called(seed), adapted)

    def _called(self, seed: int) -> list[Any]:
        if "seed" in self._keywords:
            self._keywords["seed"] = seed
        for number, generator in enumerate(self._generators, start=1):
            _reseed(generator, [seed, number])
        with seeded_alike(seed), self._on_device():
            arguments = self._function(**self._keywords)
        if not isinstance(arguments, tuple | list):
            raise UsageError(
                f"{self._name} must return the arguments as a tuple or a list, and returned a "
                f"{type(arguments).__name__}; for one argument, write `return (x,)`"
            )
        return self._moved(list(arguments))

    def _on_device(self) -> AbstractContextManager[Any]:
        """Under backend=torch, tensors are drawn on its device, since a CPU would take far longer."""
        return sys.modules["torch"].device(self._torch_device) if self._draws_on_device else nullcontext()

    def _moved(self, arguments: list[Any]) -> list[Any]:
        if self._torch_device in (None, "cpu"):
            return arguments
        return with_arrays_replaced(
            arguments,
            lambda _, array: array.value.to(self._torch_device) if type(array) is TorchArray else array.value,
        )


def _is_generator(value: object) -> bool:
    """A generator at the top of the function's file would otherwise go by the number of calls so far."""
    kinds = np.random.Generator, np.random.RandomState, random.Random
    return isinstance(value, (*kinds, getattr(sys.modules.get("torch"), "Generator", ())))


def _reseed(generator: Any, entropy: list[int]) -> None:
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    elif hasattr(generator, "manual_seed"):
        generator.manual_seed(seed)
    else:
        generator.seed(seed)
