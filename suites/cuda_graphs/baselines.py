"""What the kernels are measured against, in torch: the operation as written, compiled, and a mere copy."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from .reference import Rows


def _operation(x: Any) -> Any:
    return torch.softmax(x * torch.rsqrt(x.square().mean(dim=1, keepdim=True) + 1e-5), dim=1)


def _copy(x: Any) -> Any:
    return x * 1  # A kernel, like its rivals. `clone` would become a memcpy node.


class Baseline:
    def __init__(self, name: str, x: Rows, as_graph: bool, device: str) -> None:
        self._function = _copy if name == "copy" else _operation
        if name == "compiled":
            torch.compiler.reset()  # After eight shapes, torch would stop compiling this function.
            self._function = torch.compile(_operation, dynamic=False, fullgraph=True)
        self._x = torch.from_numpy(x).to(device)
        self.facts: dict[str, Any] = {}
        self.launch: Callable[[], None] = self.enqueue
        self.enqueue()
        if as_graph:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=torch.cuda.Stream(device)):
                self.enqueue()
            self.launch = graph.replay
        self._y.fill_(torch.nan)

    def enqueue(self) -> None:
        # Freed first, so that every call writes to the same memory, as the kernels do.
        self._y: Any = None
        self._y = self._function(self._x)

    def output(self) -> Rows:
        return np.asarray(self._y.cpu())
