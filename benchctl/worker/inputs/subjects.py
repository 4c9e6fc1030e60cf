"""The code that gets the inputs: a function, or a torch module as KernelBench's files define one."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from benchctl.common.errors import UsageError
from benchctl.worker.seeding import seeded_alike

if TYPE_CHECKING:
    from benchctl.common.protocol import Point

# KernelBench seeds each constructor with this, so its candidates draw the same weights here as there.
_WEIGHTS_SEED = 42


class Subject(Protocol):
    call: Callable[..., Any]

    def widened(self, widen: Callable[[str], str]) -> Callable[..., Any]:
        """Returns the call for inputs of wider types. `widen` gives the wider type for each name."""

    def adopt_weights(self) -> bool:
        """Takes the reference's weights, and returns whether that changed any."""


class FunctionSubject:
    def __init__(self, function: Callable[..., Any], point: Point) -> None:
        self.call: Callable[..., Any] = partial(function, **point) if point else function

    def widened(self, widen: Callable[[str], str]) -> Callable[..., Any]:
        return self.call

    def adopt_weights(self) -> bool:
        return False


class ModuleSubject:
    """The module is built on the CPU and then moved, and runs without gradients, as KernelBench has it."""

    def __init__(
        self, cls: type, point: Point, reference: type, init_inputs: Callable[[], Any], device: str
    ) -> None:
        self._torch: Any = sys.modules.get("torch")
        if not (self._torch and issubclass(cls, self._torch.nn.Module)):
            raise UsageError(f"{cls.__name__} is a class, so it must be a torch.nn.Module to be given inputs")
        self._reference, self._init_inputs, self._point = reference, init_inputs, point
        self._torch.set_grad_enabled(False)
        self._module = self._built(cls, point).to(device)
        self.call: Callable[..., Any] = self._module

    def _built(self, cls: type, point: Point, seed: int = _WEIGHTS_SEED) -> Any:
        with seeded_alike(_WEIGHTS_SEED):
            arguments = self._init_inputs()
        with seeded_alike(seed):
            return cls(*arguments, **point)

    def widened(self, widen: Callable[[str], str]) -> Callable[..., Any]:
        module: Any = copy.deepcopy(self._module)
        for weight in _weights(module).values():
            if weight.is_floating_point():
                weight.data = weight.data.to(getattr(self._torch, widen(str(weight.dtype).split(".")[-1])))
        return module  # type: ignore[no-any-return]

    def adopt_weights(self) -> bool:
        """A weight is matched by its name, or else with the first one of its shape that is left."""
        theirs, own = (
            self._drawn_weights(self._reference, {}),
            self._drawn_weights(type(self._module), self._point),
        )
        ours = {name: weight for name, weight in _weights(self._module).items() if name in own}
        unmatched = [weight for name, weight in theirs.items() if name not in ours]
        has_changed = False
        for name, weight in ours.items():
            source = theirs.get(name)
            if source is None:
                at = next((at for at, other in enumerate(unmatched) if other.shape == weight.shape), None)
                source = None if at is None else unmatched.pop(at)
            if source is not None and source.shape == weight.shape:
                has_changed |= not self._torch.equal(weight, source := source.to(weight))
                weight.copy_(source)
        return has_changed

    def _drawn_weights(self, cls: type, point: Point) -> dict[str, Any]:
        """Only what hangs on the seed counts, or a candidate's wrong mask or table would be mended."""
        first, second = (_weights(self._built(cls, point, _WEIGHTS_SEED + step)) for step in (0, 1))
        return {name: weight for name, weight in first.items() if not self._torch.equal(weight, second[name])}


def _weights(module: Any) -> dict[str, Any]:
    return dict(module.named_parameters()) | dict(module.named_buffers())
