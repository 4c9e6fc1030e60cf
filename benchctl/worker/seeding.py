"""Makes the random draws of the user's files the same in every process and on every side."""

from __future__ import annotations

import os
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib.machinery import PathFinder
from typing import Any

from benchctl.worker.loading import is_user_file

# These modules only pass the system's entropy on, so a draw belongs to whoever called them.
_GO_BETWEENS = ("random", "secrets", "uuid", "cupy.random", __name__)
# Each of these modules has a generator that code shares, and a function of this name that seeds it.
_SEEDERS = {"numpy.random": "seed", "torch": "manual_seed"}


def seed_generators(seed: int = 0) -> None:
    """Seeds the generators that code shares without naming a seed."""
    random.seed(seed)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(seed)
    if torch := sys.modules.get("torch"):
        _seed_torch(torch, seed)
    # CuPy's own function would start a GPU, so the variable seeds the generators that are yet to be made.
    if generators := sys.modules.get("cupy.random._generator"):
        os.environ["CUPY_SEED"] = str(seed)
        for generator in generators._random_states.values():
            generator.seed(seed)


def _seed_torch(torch: Any, seed: int) -> None:
    """torch's own function takes far longer than a small kernel, as it also serves devices yet to start."""
    if torch.cuda.is_initialized():
        for generator in (torch.default_generator, *torch.cuda.default_generators):
            generator.manual_seed(seed)
    else:
        torch.manual_seed(seed)


def seeded(folder: str) -> AbstractContextManager[None]:
    """Within this block, the files in `folder` also get fixed bytes in place of the system's entropy.

    That covers `uuid4()`, `Random()` and `default_rng()`. Libraries keep getting real entropy. Each file
    has a stream of its own, so that a draw which only one side makes shifts no others.
    """
    real_folder = os.path.realpath(folder)

    def stream_of(file: str) -> str | None:
        parent, name = os.path.split(os.path.realpath(file))
        return name if name.endswith(".py") and (parent == real_folder or name == "conftest.py") else None

    return _seeding(0, stream_of)


def seeded_alike(seed: int = 0) -> AbstractContextManager[None]:
    """This is `seeded` with one stream for all the user's files, so that two versions draw the same."""
    return _seeding(seed, lambda file: str(seed) if is_user_file(file) or file.startswith("<") else None)


@contextmanager
def seeded_until(event: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Yields `event` in a form that also ends `seeded_alike`, whose entropy is too slow for a timed call."""
    with ExitStack() as stack:
        stack.callback(event)
        stack.enter_context(seeded_alike())
        yield stack.close


@contextmanager
def _seeding(seed: int, stream_of: Callable[[str], str | None]) -> Iterator[None]:
    entropy = _Entropy(stream_of)
    real_seed, hook = random.Random.seed, _SeedsOnImport(seed)

    def seed_from_entropy(generator: random.Random, a: Any = None, version: int = 2) -> None:
        real_seed(generator, entropy.fixed(16) if a is None else a, version)

    seed_generators(seed)
    sys.meta_path.insert(0, hook)
    _install(entropy.urandom, seed_from_entropy)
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
    def __init__(self, stream_of: Callable[[str], str | None]) -> None:
        self._stream_of, self.real_urandom, self.is_active = stream_of, os.urandom, True
        self._streams: dict[str, random.Random] = {}

    def urandom(self, size: int, /) -> bytes:
        return self.fixed(size) or self.real_urandom(size)

    def fixed(self, size: int) -> bytes | None:
        if not self.is_active:
            return None
        frame = sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__") in _GO_BETWEENS:
            frame = frame.f_back
        if not (name := self._stream_of(frame.f_code.co_filename)):
            return None
        return self._streams.setdefault(name, random.Random(name)).randbytes(size)


class _SeedsOnImport:
    """This import hook seeds a library's shared generator if the block is the first to import it."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name == "cupy.random":
            os.environ["CUPY_SEED"] = str(self._seed)
        spec: Any = PathFinder.find_spec(name, path) if name in _SEEDERS else None
        if spec and spec.origin:
            execute = spec.loader.exec_module

            def execute_and_seed(module: Any) -> None:
                execute(module)
                getattr(module, _SEEDERS[name])(self._seed)

            spec.loader.exec_module = execute_and_seed
        return spec
