"""Takes a workload through the phases of a trial, as the engine asks for them."""

from __future__ import annotations

from benchctl.common.clocks import Clock
from benchctl.common.protocol import (
    Finish,
    Finished,
    OutputSaved,
    Sample,
    SaveOutput,
    SetUp,
    WarmUp,
)
from benchctl.worker.phases import Phases

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from benchctl.common.protocol import Begin, Message, Ready
    from benchctl.worker.meters import Meter
    from benchctl.worker.sources import Answer, Exchange


def run_trial(
    build: Callable[[], Any],
    backend: Any,
    begin: Begin,
    exchange: Exchange,
    after_set_up: Callable[[], None] = lambda: None,
    clock: Callable[[], float] = Clock.wall,
    *,
    reported_by: str | None = None,
    allows_lazy_output: bool = False,
    calls_once: bool = False,
    after_first_call: Callable[[], None] | None = None,
    amend: Callable[[Ready], None] | None = None,
    answer: Answer | None = None,
    meter: Meter | None = None,
) -> Finished:
    """Runs a trial of the workload that `build` returns.

    `sources.Measure` explains the keyword arguments, which are a source's to choose.
    """

    def serve_until(reply: Message, ending: type) -> None:
        while not isinstance(request := exchange(reply), ending):
            if request is None:  # The engine has hung up.
                raise SystemExit
            if isinstance(request, Sample):
                reply = trial.sample(request)
            elif isinstance(request, SaveOutput):
                trial.save_output(request.folder)
                reply = OutputSaved()
            else:
                assert answer
                trial.forget_output()
                reply = answer(request, exchange)

    with Phases(backend, begin, clock, reported_by) as trial:
        trial.set_up(build)
        after_set_up()
        if begin.pauses_after_set_up:
            trial.await_devices()
            serve_until(SetUp(), WarmUp)
        trial.make_first_call(allows_lazy_output)
        if after_first_call:
            after_first_call()
        ready = trial.keep_first_call() if calls_once else trial.warm_up()
        if amend:
            amend(ready)
        trial.start_series(meter)
        serve_until(ready, Finish)
        return trial.finish()
