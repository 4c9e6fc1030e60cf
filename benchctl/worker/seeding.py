"""Makes the random draws of a file of benchmarks the same in every process and on every side."""

from __future__ import annotations

import os
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from typing import Any

# These modules only pass the system's entropy on, so a draw belongs to whoever called them.
_GO_BETWEENS = ("random", "secrets", "uuid", __name__)


def seed_generators() -> None:
    """Seeds the generators that code shares without naming a seed."""
    random.seed(0)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(0)


@contextmanager
def seeded(folder: str) -> Iterator[None]:
    """Within this block, the files in `folder` also get fixed bytes in place of the system's entropy.

    That covers `uuid4()`, `Random()` and `default_rng()`. Libraries keep getting real entropy.
    """
    entropy = _Entropy(os.path.realpath(folder))
    real_seed, hook = random.Random.seed, _SeedsNumpy()

    def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        real_seed(generator, entropy.fixed(16) if a is None else a, version)

    seed_generators()
    sys.meta_path.insert(0, hook)
    _install(entropy.urandom, seed)
    try:
        yield
    finally:
        _install(entropy.real_urandom, real_seed)
        entropy.is_active = False  # `from os import urandom` has kept the stand-in.
        if hook in sys.meta_path:
            sys.meta_path.remove(hook)


def _install(urandom: Any, seed: Any) -> None:
    vars(os)["urandom"] = vars(random)["_urandom"] = urandom
    random.Random.seed = seed  # type: ignore[method-assign]


class _Entropy:
    def __init__(self, folder: str) -> None:
        self._folder, self.real_urandom, self.is_active = folder, os.urandom, True
        self._streams: dict[str, random.Random] = {}

    def urandom(self, size: int, /) -> bytes:
        return self.fixed(size) or self.real_urandom(size)

    def fixed(self, size: int) -> bytes | None:
        """Each file has a stream of its own, so that a draw which only one side makes shifts no others."""
        if not self.is_active:
            return None
        frame = sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__") in _GO_BETWEENS:
            frame = frame.f_back
        folder, name = os.path.split(os.path.realpath(frame.f_code.co_filename))
        if not name.endswith(".py") or (folder != self._folder and name != "conftest.py"):
            return None
        return self._streams.setdefault(name, random.Random(name)).randbytes(size)


class _SeedsNumpy:
    """This import hook seeds NumPy's shared generator if the file is the first to import it."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec: Any = PathFinder.find_spec(name, path) if name == "numpy.random" else None
        if spec:
            execute = spec.loader.exec_module

            def execute_and_seed(module: Any) -> None:
                execute(module)
                module.seed(0)

            spec.loader.exec_module = execute_and_seed
        return spec
