"""The workload of a source that has nothing to set up."""

from __future__ import annotations

from collections.abc import Callable


class BareWorkload:
    def __init__(self, run: Callable[[], object]) -> None:
        self.run = run

    def setup(self, backend: object) -> None:
        pass
