"""A worker's main loop: it answers the coordinator's requests until the coordinator hangs up."""

from __future__ import annotations

import faulthandler
import gc
import os
import sys

from benchctl import channel
from benchctl.errors import Skip, UsageError, describe
from benchctl.measuring import loading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import IO, Any

    from benchctl.channel import Message


class Requests:
    """A method for each request. It returns the reply, or raises."""

    backend: Any
    workload_class: Any

    def load(
        self,
        import_paths: list[str],
        backend: str,
        device: str | None,
        workload: str | None = None,
        scratch: str | None = None,
        for_turns: bool = False,
    ) -> Message:
        if for_turns:  # The two sides load at the same time, but begin one after the other.
            __import__("benchctl.measuring.turns")
            __import__("ctypes")
        self._padding = loading.pad_heap()
        loading.add_import_paths(import_paths, scratch)
        self.backend = loading.resolve(backend)(device)
        self.workload_class = workload and loading.resolve_workload(workload)
        # Collections, ours and the workload's, need not walk the objects that torch's import made.
        gc.freeze()
        return {"device": str(self.backend.device)}

    def describe(self) -> Message:
        from benchctl.measuring.plain import plain

        return {"facts": plain(self.backend.describe()) if hasattr(self.backend, "describe") else {}}

    def imports(self) -> Message:
        return loading.imports()

    def timers(self) -> Message:
        """Which device timer a trial would get."""
        if not hasattr(self.backend, "device_timer") or self.backend.device == "cpu":
            return {}
        with self.backend.device_timer() as timer:
            return {"method": str(timer.method), "note": getattr(timer, "note", None)}

    def ceilings(self) -> Message:
        measured = self.backend.ceilings() if hasattr(self.backend, "ceilings") else {}
        return {"ceilings": {str(name): float(rate) for name, rate in measured.items()}}

    def check_points(self, points: list[Message], null_axes: list[str]) -> Message:
        from benchctl.measuring.fields import check_points

        return check_points(self.workload_class, points, null_axes)

    def trial(self, point: Message, convert: bool, **settings: Any) -> Message:
        from benchctl.measuring.trial import run_trial

        return run_trial(self._builder(point, convert), self.backend, **settings)

    def begin_turns(self, point: Message, convert: bool, **settings: Any) -> Message:
        from benchctl.measuring.turns import trial_in_turns

        self._turns = trial_in_turns(self._builder(point, convert), self.backend, **settings)
        return next(self._turns)

    def turn(self, **order: Any) -> Message:
        try:
            return self._turns.send(order)
        except StopIteration as end:
            return dict(end.value)

    def _builder(self, point: Message, convert: bool) -> Callable[[], Any]:
        if convert:
            from benchctl.measuring.fields import arguments_for

            point = arguments_for(self.workload_class, point)
        return lambda: self.workload_class(**point)


def serve() -> None:
    inbox, outbox = _take_standard_streams()
    faulthandler.enable()
    requests = Requests()
    while message := channel.receive(inbox):
        try:
            reply = {"status": "ok", **getattr(requests, message.pop("request"))(**message)}
        except BaseException as error:  # A workload's sys.exit() is a failure like any other.
            reply = _refusal(error)
        _flush_prints()
        channel.send(outbox, reply)


def _take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Keep descriptors 0 and 1 for messages. The workload reads nothing, and prints to standard error."""
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
    outbox.write(channel.GREETING)
    return inbox, outbox


def _flush_prints() -> None:
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream and not stream.closed:
            stream.flush()


def _refusal(error: BaseException) -> Message:
    if isinstance(error, Skip):
        return {"status": "skipped", "reason": str(error) or "skipped without a reason"}
    if isinstance(error, UsageError):
        return {"status": "failed", "reason": str(error)}
    import traceback

    report = traceback.TracebackException.from_exception(error)
    ours = os.path.dirname(__file__)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith((ours, "<frozen"))]
    phase = getattr(error, "benchctl_phase", None)
    reason = f"{describe(error)} (in {phase})" if phase else describe(error)
    # An exception's text may quote a whole input.
    return {"status": "failed", "reason": reason[:2_000], "traceback": "".join(report.format())[-10_000:]}
