"""A worker's main loop: it answers the engine's requests until the engine hangs up."""

from __future__ import annotations

import faulthandler
import gc
import os
import sys

import benchctl.common.clocks  # noqa: F401  The real clocks must be saved before a workload can freeze them.
from benchctl.common import protocol
from benchctl.common.errors import UsageError
from benchctl.common.preloading import Preloadable
from benchctl.common.protocol import (
    Begin,
    CheckPoints,
    Describe,
    ListHarness,
    ListImports,
    Load,
    Loaded,
    Report,
    TakeTrace,
)
from benchctl.worker import loading
from benchctl.worker.discovery import Discovered, discover
from benchctl.worker.failures import failure_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import IO, Any

    from benchctl.common.protocol import Finished, Message


def serve() -> None:
    server = _Server(*take_standard_streams())
    if sys.version_info >= (3, 14):
        # A C stack would push the workload's last output out of the reason for a crash.
        faulthandler.enable(c_stack=False)
    else:
        faulthandler.enable()
    del sys.argv[1:]  # To the workload, this is a script that was given no arguments.
    server.loop(None)


class _Server:
    _backend: Any
    _benchmarks: Discovered
    _tracer: Any = None

    def __init__(self, inbox: IO[bytes], outbox: IO[bytes]) -> None:
        self._inbox, self._outbox, self._is_open = inbox, outbox, True
        self._preloadable = Preloadable()

    def exchange(self, reply: Message | None) -> Message | None:
        """Sends the reply, and returns the next request, or None once the engine has hung up."""
        if reply and self._is_open:
            _flush_prints()
            protocol.send(self._outbox, reply)
        # These requests are answered here, because they may also come in the middle of a trial.
        while isinstance(request := protocol.receive(self._inbox), ListImports | TakeTrace):
            is_trace = isinstance(request, TakeTrace)
            protocol.send(
                self._outbox, self._tracer.take() if is_trace else loading.imports(self._preloadable.modules)
            )
        self._is_open = request is not None
        return request

    def loop(self, reply: Message | None) -> None:
        while request := self.exchange(reply):
            reply = self._reply_to(self._answer, request)

    def _reply_to(self, answer: Callable[[Any], Any], request: Message) -> Any:
        try:
            return answer(request)
        except BaseException as error:  # A workload's sys.exit() is a failure like any other.
            return failure_of(error)

    def _answer(self, request: Message) -> Message | None:
        match request:
            case Load():
                return self._load(request)
            case Describe():
                from benchctl.worker.device import report

                return Report(fields=report(self._backend, request.topic, request.number_types))
            case CheckPoints():
                return self._benchmarks.check(request)
            case ListHarness():
                return self._benchmarks.harness()
            case Begin() if self._tracer:
                return self._run_traced(request)
            case Begin():
                return self._run_trial(request)
        raise ValueError(f"{type(request).__name__} came outside a trial")

    def _run_traced(self, begin: Begin) -> Finished | None:
        """A case runs in a fork where it can, so that nothing that it leaves behind steers a later one."""
        from benchctl.worker.forking import is_fork_safe

        if self._benchmarks.shares_fixtures(begin) or not is_fork_safe():
            self._tracer.case_count += 1
            return self._run_trial(begin)
        child = os.fork()
        status = child and os.waitpid(child, 0)[1]
        self._tracer.take()  # The fork is none of the case's doing.
        if status:
            raise UsageError("the process died")
        if child:
            return None
        try:
            self._tracer.case_count += 1
            protocol.send(self._outbox, self._reply_to(self._run_trial, begin))
            if protocol.receive(self._inbox):  # A TakeTrace follows every trial.
                protocol.send(self._outbox, self._tracer.take())
        finally:
            os._exit(0)

    def _run_trial(self, begin: Begin) -> Finished:
        from benchctl.worker.trial import run_trial

        def measure(build: Callable[[], Any], **options: Any) -> Finished:
            return run_trial(build, self._backend, begin, self.exchange, after_set_up, **options)

        after_set_up = self._preloadable.note
        if not self._is_seeded:
            return self._benchmarks.run(begin, measure)
        from benchctl.worker.seeding import seeded_until

        with seeded_until(after_set_up) as end_seeding:
            after_set_up = after_set_up if begin.stays_seeded else end_seeding
            return self._benchmarks.run(begin, measure)

    def _load(self, load: Load) -> Loaded | None:
        if load.in_turns:
            # Interleaved sides load at the same time but begin one by one, so importing is cheaper now.
            __import__("benchctl.worker.trial")
            __import__("ctypes")
        self._padding, self._is_seeded = loading.pad_heap(), load.is_seeded
        if load.extensions_name:
            usual = os.environ.get("TORCH_EXTENSIONS_DIR") or os.path.expanduser("~/.cache/torch_extensions")
            os.environ["TORCH_EXTENSIONS_DIR"] = os.path.join(usual, load.extensions_name)
        if load.is_traced and load.scratch:
            from benchctl.worker.tracing import Tracer

            self._tracer = Tracer(load.scratch)
        loading.add_import_paths(load.import_paths, load.scratch)
        loading.lend_packages(load.lent_packages or {})
        if load.first_paths:
            sys.meta_path.insert(0, loading.FirstPaths(list(load.first_paths)))
        self._backend = loading.resolve(load.backend)(load.device)
        if not load.target:
            return Loaded(device=str(self._backend.device))
        discover(load, self._serve_benchmarks)
        return None

    def _serve_benchmarks(self, benchmarks: Discovered) -> None:
        """Runs the rest of the main loop as a callback, so that pytest's session stays open around it."""
        self._benchmarks = benchmarks
        self._preloadable.note()
        # Freezing spares every later garbage collection the objects that an import such as torch's made.
        gc.freeze()
        self.loop(Loaded(device=str(self._backend.device), unmatched=benchmarks.unmatched))


def take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Keeps descriptors 0 and 1 for messages. The workload reads nothing, and prints to standard error."""
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    outbox.write(b"%b%d\n" % (protocol.GREETING, os.getpid()))
    return inbox, outbox


def _flush_prints() -> None:
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream and not stream.closed:
            stream.flush()
