"""A worker's main loop: it answers the engine's requests until the engine hangs up."""

from __future__ import annotations

import faulthandler
import gc
import os
import sys

from benchctl.common import (
    protocol,
)
from benchctl.common.errors import ReportedFailure, Skip, UsageError, describe
from benchctl.common.preloading import Preloadable
from benchctl.common.protocol import (
    Begin,
    CheckPoints,
    Describe,
    ListImports,
    Load,
    Loaded,
    Report,
    TrialFailure,
)
from benchctl.worker import loading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any

    from benchctl.common.protocol import Message
    from benchctl.worker.sources import Source


def serve() -> None:
    server = _Server(*take_standard_streams())
    if sys.version_info >= (3, 14):
        faulthandler.enable(c_stack=False)  # It would push the workload's last words out of the reason.
    else:
        faulthandler.enable()
    del sys.argv[1:]  # To the workload, this is a script that was given no arguments.
    server.loop(None)


class _Server:
    _backend: Any
    _source: Source

    def __init__(self, inbox: IO[bytes], outbox: IO[bytes]) -> None:
        self._inbox, self._outbox, self._is_open = inbox, outbox, True
        self._preloadable = Preloadable()

    def exchange(self, reply: Message | None) -> Message | None:
        """The next request, or None once the engine has hung up."""
        if reply and self._is_open:
            _flush_prints()
            protocol.send(self._outbox, reply)
        while isinstance(request := protocol.receive(self._inbox), ListImports):  # Also within a trial.
            protocol.send(self._outbox, loading.imports(self._preloadable.modules))
        self._is_open = request is not None
        return request

    def loop(self, reply: Message | None) -> None:
        while request := self.exchange(reply):
            try:
                reply = self._answer(request)
            except BaseException as error:  # A workload's sys.exit() is a failure like any other.
                reply = _refusal(error)

    def _answer(self, request: Message) -> Message | None:
        match request:
            case Load():
                return self._load(request)
            case Describe():
                from benchctl.worker.device import report

                return Report(fields=report(self._backend, request.topic))
            case CheckPoints():
                return self._source.check(request)
            case Begin() as begin:
                from benchctl.worker.trial import run_trial

                return self._source.host(
                    begin,
                    lambda build: run_trial(
                        build, self._backend, begin, self.exchange, self._preloadable.note
                    ),
                )
        raise ValueError(f"{type(request).__name__} came outside a trial")

    def _load(self, load: Load) -> Loaded | None:
        if load.in_turns:  # The sides load at the same time, but begin one after the other.
            __import__("benchctl.worker.trial")
            __import__("ctypes")
        self._padding = loading.pad_heap()
        loading.add_import_paths(load.import_paths, load.scratch)
        if load.first_paths:
            sys.meta_path.insert(0, loading.FirstPaths(list(load.first_paths)))
        self._backend = loading.resolve(load.backend)(load.device)
        if load.target:
            loading.with_source(load, self._serve_from)
        return None if load.target else Loaded(device=str(self._backend.device))

    def _serve_from(self, source: Source) -> None:
        """A callback, so that pytest can stay in control of its stack until the engine hangs up."""
        self._source = source
        self._preloadable.note()
        # Collections, ours and the workload's, need not walk the objects that torch's import made.
        gc.freeze()
        self.loop(Loaded(device=str(self._backend.device)))


def take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Keep descriptors 0 and 1 for messages. The workload reads nothing, and prints to standard error."""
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


def _refusal(error: BaseException) -> TrialFailure:
    if isinstance(error, Skip):
        return TrialFailure(status="skipped", reason=str(error) or "skipped without a reason")
    if isinstance(error, ReportedFailure):
        return TrialFailure(
            status="failed", reason=str(error)[:2_000], traceback=error.details and error.details[-10_000:]
        )
    if isinstance(error, UsageError):
        return TrialFailure(status="failed", reason=str(error))
    import traceback

    report = traceback.TracebackException.from_exception(error)
    ours = os.path.dirname(__file__)
    theirs = [frame for frame in report.stack if not frame.filename.startswith((ours, "<frozen"))]
    report.stack[:] = theirs or report.stack[-1:]
    phase = getattr(error, "benchctl_phase", None)
    reason = f"{describe(error)} (in {phase})" if phase else describe(error)
    # An exception's text may quote a whole input.
    return TrialFailure(status="failed", reason=reason[:2_000], traceback="".join(report.format())[-10_000:])
