"""The protocols that a suite's author implements or receives."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from benchctl.common.records import Run


class Backend(Protocol):
    """An array library on one device, handed to `Workload.setup`."""

    @property
    def name(self) -> str:
        """The name is the one typed in `backend=NAME`."""

    @property
    def device(self) -> str:
        """The device has a name such as `cpu`, `cuda:0` or `mps`."""

    @property
    def xp(self) -> Any:
        """The array namespace follows the array API standard."""

    def synchronize(self) -> None:
        """Wait for all work on the device, on every stream."""


class Workload(Protocol):
    """One benchmark, built in a worker as `cls(**point)` for a point of its suite's grid.

    These methods are optional, and none is timed:

    - `check_params()` once before the run; a ValueError refuses the input
    - `reset()` before every call of `run`, for code that changes its input
    - `check(output)` on the output of a timed call; an exception fails the trial
    - `metrics(output)` on that same output; returns a dict of JSON values
    - `teardown()` after the trial, also after a failure
    """

    def setup(self, backend: Backend) -> None:
        """Prepare the input. This is not timed."""

    def run(self) -> object:
        """Do the work. This is the call that is timed."""


class Format(Protocol):
    """A kind of result file. It is loaded outside the workers, so it imports no array library.

    An optional `summary(run)` returns rows, as dicts of heading to text, that `show` prints
    below its own table.
    """

    @property
    def file_name(self) -> str:
        """The text from `write` goes into the result folder under this name."""

    def write(self, run: Run) -> str:
        """Return the file's text. `run` holds only the good trials."""

    def recognise(self, text: str) -> bool:
        """Say whether `text` is meant to be in this format, even if it is damaged."""

    def read(self, text: str) -> Run:
        """Return the run in `text`. Raise ValueError, naming the cause, if it is damaged."""
