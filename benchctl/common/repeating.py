"""Does something now and then, while the caller waits for something else."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def repeating(action: Callable[[], None], interval_s: float) -> Iterator[None]:
    """A thread calls `action` after each interval, until the `with` block ends."""
    has_ended = threading.Event()

    def repeat() -> None:
        while not has_ended.wait(interval_s):
            action()

    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()
