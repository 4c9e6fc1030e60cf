"""The reductions workload: one launch of a config, or of a baseline, on one shape."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Literal
from zlib import crc32

import torch

from benchctl import Backend, Skip

from . import reference
from .cache import INTERPRETER, INTERPRETER_CAVEAT
from .choice import FEWEST_CHANNELS, MOST_CHANNELS, candidates
from .data import random_input
from .launch import describe_device, is_interpreted, launch, prefer_interpreter
from .shapes import SIZE_AXES, DType, Layout, Shape, laid_out

Operation = Callable[[torch.Tensor], torch.Tensor]


@dataclass
class Pixel:
    B: int
    C: int
    T: int
    H: int
    W: int
    layout: Layout
    dtype: DType
    config: Literal[0, 1, 2, 3, 4, "copy", "eager", "compile"]

    def check_params(self) -> None:
        for axis in SIZE_AXES:
            if getattr(self, axis) < 1:
                raise ValueError(f"{axis} must be at least 1, not {getattr(self, axis)}")

    def setup(self, backend: Backend) -> None:
        if not backend.device.startswith(("cuda", "cpu")):
            raise Skip(f"Triton does not run on {backend.device}; it needs CUDA, or device=cpu to interpret")
        if backend.device == "cpu":
            prefer_interpreter()  # Also for a baseline, which may import Triton ahead of a config.
        if isinstance(self.config, int):
            self._skip_unless_launchable(self.config, backend.device)
        shape = laid_out((self.B, self.C, self.T, self.H, self.W), self.layout, self.dtype)
        self._x = input_for(self.config, shape, backend.device)
        self._operation = operation(self.config)

    def _skip_unless_launchable(self, config: int, device: str) -> None:
        if config not in candidates(self.C):
            most = MOST_CHANNELS[config]
            raise Skip(f"config {config} needs C to be a power of two from {FEWEST_CHANNELS} to {most}")
        if not find_spec("triton"):
            raise Skip("the kernels need Triton, which the extra 'torch' brings on Linux")
        if device == "cpu" and not is_interpreted():
            raise Skip("Triton was imported as a compiler; set TRITON_INTERPRET=1 to run on device=cpu")

    def run(self) -> torch.Tensor:
        return self._operation(self._x)

    def check(self, output: torch.Tensor) -> None:
        if self.config != "copy":
            reference.check(self._x, output)
        elif not torch.equal(output, self._x):
            raise AssertionError("the copy differs from its source")

    def metrics(self, output: torch.Tensor) -> dict[str, object]:
        device = describe_device(self._x.device)
        metrics: dict[str, object] = {"bytes": 2 * output.nbytes, "ran_on": device}
        if isinstance(self.config, int) and device.startswith(INTERPRETER):
            metrics["caveat"] = INTERPRETER_CAVEAT
        return metrics


def operation(config: int | str) -> Operation:
    """What is timed for a value of the `config` axis."""
    if isinstance(config, int):
        return partial(launch, config=config)
    if config != "compile":
        return torch.clone if config == "copy" else reference.eager
    # After eight shapes in one process, torch.compile would otherwise compile no more.
    torch.compiler.reset()
    compiled: Operation = torch.compile(reference.eager, dynamic=False, fullgraph=True)
    return compiled


def input_for(config: int | str, shape: Shape, device: str) -> torch.Tensor:
    # Each config gets values of its own. Otherwise an element that it left unwritten could pass with what
    # another config's output left in the same memory.
    x = random_input(shape, device, seed=crc32(str(config).encode()))
    # A view is made dense for the copy: torch's strided copy is slow, and would flatter the kernels.
    return x.clone() if config == "copy" else x
