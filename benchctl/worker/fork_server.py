"""A fork server imports the slow libraries once, and forks workers that then have them. It needs Linux."""

import atexit
import gc
import os
import site
import socket
import sys
import threading
from contextlib import suppress
from importlib import import_module, invalidate_caches
from typing import NoReturn

from benchctl.common import protocol
from benchctl.common.preloading import SLOW_TO_IMPORT
from benchctl.common.protocol import Child, Fork, Poll, Preload, Preloaded
from benchctl.worker import trial  # noqa: F401  Every worker needs this module, so it is imported once.
from benchctl.worker.forking import is_fork_safe
from benchctl.worker.meters.children import has_children
from benchctl.worker.serve import serve, take_standard_streams


def serve_forks() -> None:
    inbox, outbox = take_standard_streams()
    handover = socket.socket(fileno=int(sys.argv.pop()))
    while request := protocol.receive(inbox):
        match request:
            case Preload():
                protocol.send(outbox, _preload(request.modules))
            case Poll():
                ended, status = os.waitpid(request.pid, os.WNOHANG)
                code = os.waitstatus_to_exitcode(status) if ended else None
                protocol.send(outbox, Child(pid=request.pid, exit_code=code))
            case Fork():
                streams = socket.recv_fds(handover, 1, 3)[1]
                if not (pid := os.fork()):
                    for connection in (inbox, outbox, handover):
                        connection.close()
                    _become_worker(request, streams)
                for stream in streams:
                    os.close(stream)
                protocol.send(outbox, Child(pid=pid))
    os._exit(0)


class _MissingModules(set[str]):
    """As the last finder, this hears of each import that nothing else could serve."""

    def find_spec(self, name: str, *_: object) -> None:
        self.add(name)


def _preload(modules: list[str]) -> Preloaded:
    sys.meta_path.append(missing := _MissingModules())
    for module in modules:
        with suppress(Exception):  # A worker will try again, and report it.
            import_module(module)
    sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not missing]
    gc.freeze()  # Otherwise a garbage collection in a worker would copy every shared page.
    return Preloaded(
        can_fork=is_fork_safe()
        and not has_children()
        and any(name in sys.modules for name in SLOW_TO_IMPORT),
        packages=list({name.partition(".")[0] for name in (*sys.modules, *missing)}),
    )


def _enter_environment(python: str, site_paths: list[str]) -> None:
    """Sets what starting `python` would have, so that the worker's children are in that environment too."""
    position = sys.path.index(site.getsitepackages()[0])
    sys.path[position:position] = site_paths
    sys.executable = python
    sys.prefix = sys.exec_prefix = os.path.dirname(os.path.dirname(python))
    site.PREFIXES[:] = [sys.prefix]
    sys.modules.pop("sysconfig", None)  # That module has noted the prefix.
    if spawn := sys.modules.get("multiprocessing.spawn"):
        spawn.set_executable(python)
    site.addsitedir(site_paths[0])


def _become_worker(request: Fork, streams: list[int]) -> NoReturn:
    os.setsid()
    for descriptor, stream in enumerate(streams):
        os.dup2(stream, descriptor)
        os.close(stream)
    os.chdir(request.folder)
    os.environ.update(request.variables)
    if request.site_paths:
        _enter_environment(request.python, request.site_paths)
    sys.path[:0] = request.own_paths
    invalidate_caches()
    # The generators are seeded anew, because separately started workers would not share a seed either.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.seed()
    serve()
    # These are the steps of Python's exit, without unloading the libraries, which outlasts a trial.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(0)
