"""Runs an async function to its end from ordinary code, on the loop that its fixtures or set-up have used."""

import asyncio
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def completing(function: Callable[..., Any]) -> Iterator[Callable[..., Any]]:
    """Gives a plain function in place of an async one."""
    with ExitStack() as stack:
        running = asyncio._get_running_loop()
        if running:
            stack.enter_context(_set_aside(running))
        # Only asyncio's own loops can be entered a second time.
        loop = running if isinstance(running, asyncio.BaseEventLoop) else None if running else _idle_loop()
        if not loop:
            loop = asyncio.new_event_loop()
            stack.callback(loop.close)
        complete = loop.run_until_complete
        yield lambda *args, **kwargs: complete(function(*args, **kwargs))


def _idle_loop() -> asyncio.AbstractEventLoop | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            loop = asyncio.get_event_loop()
    except RuntimeError:
        return None
    return None if loop.is_closed() else loop


@contextmanager
def _set_aside(loop: Any) -> Iterator[None]:
    """Makes a loop look idle from within one of its own callbacks, so that it can be run again."""
    with ExitStack() as stack:
        if task := asyncio.current_task():
            asyncio._leave_task(loop, task)
            stack.callback(asyncio._enter_task, loop, task)
        asyncio._set_running_loop(None)
        stack.callback(asyncio._set_running_loop, loop)
        if isinstance(loop, asyncio.BaseEventLoop):
            state = vars(loop)
            # The outer run has counted its callbacks, and takes that many even if the inner one ran them.
            for _ in state["_ready"]:
                stack.callback(lambda: loop.call_soon(int))
            kept = ("_thread_id", "_stopping", "_old_agen_hooks")
            stack.callback(state.update, {name: state[name] for name in kept if name in state})
            state["_thread_id"] = None
        yield
