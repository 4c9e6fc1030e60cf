"""Spares workers the import of libraries such as torch, by forking them from fork servers that have done it.

Forks share their fork server's address layout and hash seed. So each round gets a new server, and counts as
one observation. The sides of a round share their server, which cancels much of what is peculiar to it.
"""

import ast
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from benchctl.common.preloading import SHAREABLE, SLOW_TO_IMPORT
from benchctl.common.protocol import Child, Fork, Poll, Preload, Preloaded, Request, TrialFailure
from benchctl.engine import tuning
from benchctl.engine.launch.worker import Worker, new_process
from benchctl.sides.side import Side, WorkerEnv

SWITCH_VARIABLE = "BENCHCTL_FORK"
_PLACE_VARIABLES = ("PATH", "PYTHONPATH", "VIRTUAL_ENV")
_Reply = TypeVar("_Reply")


class _ForkServer:
    def __init__(self, env: WorkerEnv, name: str) -> None:
        self.handover, other_end = socket.socketpair()
        with other_end:
            self.worker = Worker(
                new_process(env, name, "worker.fork_server", "serve_forks", other_end.fileno()),
                name,
                env.secrets,
            )
        self.lock = threading.RLock()  # The sides are planned side by side.
        self.is_ready = False

    def ask(self, request: Request[_Reply]) -> _Reply | TrialFailure:
        with self.lock:
            return self.worker.ask(request, tuning.START_TIMEOUT_S)

    def end(self) -> None:
        self.worker.kill()
        self.handover.close()


class Forked:
    """A forked worker has as much of Popen's interface as `Worker` needs."""

    def __init__(self, server: _ForkServer, request: Fork) -> None:
        (inbox, requests), (replies, outbox), (prints, errors) = (os.pipe() for _ in range(3))
        with server.lock:
            with suppress(OSError):  # `ask` reports a server that has died.
                socket.send_fds(server.handover, [b"."], [inbox, outbox, errors])
            child = server.ask(request)
        for other_end in (inbox, outbox, errors):
            os.close(other_end)
        self.stdin, self.stdout, self.stderr = map(open, (requests, replies, prints), ("wb", "rb", "rb"))
        self._server, self.pid = server, child.pid if isinstance(child, Child) else 0
        self.returncode: int | None = None

    def poll(self) -> int | None:
        if self.returncode is None:
            child = self._server.ask(Poll(pid=self.pid))
            self.returncode = child.exit_code if isinstance(child, Child) else -signal.SIGKILL
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        began = time.monotonic()
        while (code := self.poll()) is None:
            if timeout and time.monotonic() - began > timeout:
                raise subprocess.TimeoutExpired("a worker", timeout)
            time.sleep(0.001)
        return code

    def kill(self) -> None:
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)


class ForkServers:
    def __init__(self, sides: Sequence[Side], new_name: Callable[[], str]) -> None:
        self._sides, self._new_name = sides, new_name
        self._env = _common_env([side.env for side in sides]) if sides and _may_fork() else None
        self._rounds_left = sides[0].keys.repeats if len(sides) == 1 else None
        self._modules: dict[str, None] = {}
        self._living: list[_ForkServer] = []
        self._used_count = 0
        self.start_s = 0.0
        """The latest servers took this long to start, for each of them."""
        self.add([list(_first_imports(side)) for side in sides] if self._env else [])

    def add(self, imported: Sequence[Sequence[str]]) -> None:
        """Only what all the workers have imported is preloaded, so that none gets more than it would have."""
        common = set.intersection(*map(set, imported)) if imported else set()
        if common - self._modules.keys() and any(name.partition(".")[0] in SLOW_TO_IMPORT for name in common):
            self._modules |= dict.fromkeys(name for name in imported[0] if name in common)
            for server in self._living:
                server.is_ready = False

    def prepare(self, meanwhile: Callable[[], object] = lambda: None) -> None:
        """The servers import side by side, and never while a call is timed."""
        if not (self._env and self._modules):
            return
        began, is_new = time.monotonic(), not self._living
        if is_new:
            cores = min(len(os.sched_getaffinity(0)), tuning.MOST_FORK_SERVERS)
            count = cores if self._rounds_left is None else max(1, min(cores, self._rounds_left))
            self._living = [_ForkServer(self._env, self._new_name()) for _ in range(count)]
        for server in (unready := [server for server in self._living if not server.is_ready]):
            server.worker.tell(Preload(modules=list(self._modules)))
        meanwhile()
        for server in unready:
            reply = server.worker.answer(tuning.START_TIMEOUT_S)
            server.is_ready = (
                isinstance(reply, Preloaded) and reply.can_fork and not self._is_shadowed(reply.packages)
            )
            if not server.is_ready:
                self._env = None  # Workers that it has forked earlier may still be at work.
                return
        if is_new:
            self.start_s = (time.monotonic() - began) / len(self._living)

    def _is_shadowed(self, packages: Sequence[str]) -> bool:
        """A side may have a module of its own by one of these names, as the project `packaging` has."""
        folders = {
            folder
            for side in self._sides
            for folder in (
                *self._own_paths(side.env),
                *side.env.import_paths,
                *side.env.site_paths,
                *_folders_of(side),
            )
        }
        entries = {name.partition(".")[0] for f in folders if os.path.isdir(f) for name in os.listdir(f)}
        return bool(entries & ({*packages, "sitecustomize"} - {"benchctl", "__main__"}))

    def _own_paths(self, env: WorkerEnv) -> list[str]:
        return [path for path in env.python_path if self._env and path not in self._env.python_path]

    @property
    def unshared_count(self) -> int:
        """This many pairs can start now without any two of them sharing a server."""
        return len(self._living) if self._env and self._living else tuning.MOST_FORK_SERVERS

    def fork(self, env: WorkerEnv, variables: Mapping[str, str], position: int) -> Forked | None:
        """Returns None if the server at this position cannot fork, and the worker must be a new process."""
        server = self._living[position] if self._env and position < len(self._living) else None
        if not (server and server.is_ready and server.worker.alive):
            return None
        self._used_count = max(self._used_count, position + 1)
        request = Fork(
            folder=env.folder or os.getcwd(),
            variables={**env.variables, **variables},
            own_paths=self._own_paths(env),
            python=env.python,
            site_paths=list(env.site_paths),
        )
        return forked if (forked := Forked(server, request)).pid else None

    def end_round(self) -> None:
        if self._rounds_left is not None:
            self._rounds_left -= 1
        used, self._living, self._used_count = (
            self._living[: self._used_count],
            self._living[self._used_count :],
            0,
        )
        _end_together(used)

    def close(self) -> None:
        _end_together(self._living)


def _end_together(servers: Sequence[_ForkServer]) -> None:
    """Freeing a server's memory takes long enough to be worth doing side by side."""
    for server in servers:
        server.worker.hang_up()
    for server in servers:
        server.end()


def _may_fork() -> bool:
    return sys.platform == "linux" and os.environ.get(SWITCH_VARIABLE) != "0"


def _common_env(envs: Sequence[WorkerEnv]) -> WorkerEnv | None:
    """Returns None if the sides differ in more than where their code lies."""
    first, *others = (
        (
            env.layer_python or env.python,
            {name: value for name, value in env.variables.items() if name not in _PLACE_VARIABLES},
        )
        for env in envs
    )
    if any(other != first for other in others):
        return None
    shared = [path for path in envs[0].python_path if all(path in env.python_path for env in envs)]
    return replace(envs[0], python=first[0], variables={**first[1], "PYTHONPATH": os.pathsep.join(shared)})


def _folders_of(side: Side) -> Iterator[str]:
    yield from [str(side.file.parent)] if side.file else ()
    for path in (os.path.join(side.env.folder or "", path) for path in side.paths):
        yield from (path, os.path.dirname(path) or ".")


def _first_imports(side: Side) -> Iterator[str]:
    """Yields the imports that are sure to come before any of the workload's code, without asking a worker."""
    backends = side.keys.backends or side.suite.default_backends
    yield from (name for name in backends if name in SHAREABLE and len(backends) == 1)
    if not side.file or side.file.with_name("__init__.py").exists():
        return
    with suppress(OSError, SyntaxError, ValueError):
        for node in ast.parse(side.file.read_bytes()).body:
            match node:
                case ast.Import(aliases):
                    names = [alias.name for alias in aliases]
                case ast.ImportFrom(str(module), level=0):
                    names = [module]
                case ast.Expr(ast.Constant()):
                    continue
                case _:
                    return
            for name in names:
                if (package := name.partition(".")[0]) in SHAREABLE:
                    yield from (package, name)
                elif package not in sys.stdlib_module_names:
                    return
