"""What the steps that prepare sides have in common."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from benchctl.common import protocol
from benchctl.common.observer import Observer
from benchctl.sides.environments import Layers
from benchctl.sides.installer import Installer
from benchctl.sides.project_environment import ProjectEnvironment
from benchctl.sides.side import Side


class Engine(Protocol):
    """Sides need these two things of the engine, which they cannot import."""

    def list_harness(self, side: Side) -> protocol.Harness | protocol.TrialFailure: ...

    def cpu_lock(self) -> AbstractContextManager[object]: ...


@dataclass
class Preparation:
    scratch: Path
    tree: Path | None
    engine: Engine
    observer: Observer
    on_failure: Callable[[Side, str], None] | None = None
    """With this, a side that cannot be built is reported to it and left out, and the others go on."""
    _environments: dict[str, ProjectEnvironment] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.layers = Layers(self.scratch)

    def project_environment(self, side: Side) -> ProjectEnvironment:
        return self._environments.setdefault(
            side.interpreter.path, ProjectEnvironment(side.interpreter, self.tree)
        )

    def installer(self, side: Side) -> Installer:
        project = self.project_environment(side)
        return Installer(
            side.title, project, side.spec.variables, side.secrets, self.observer, self.engine.cpu_lock
        )
