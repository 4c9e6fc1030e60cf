"""Runs a program to its end, with as little as possible between its start, its exit and the clock."""

from __future__ import annotations

import os
import select
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager, nullcontext
from typing import Any, NamedTuple

from benchctl.common.clocks import Clock
from benchctl.common.errors import ReportedFailure, UsageError
from benchctl.common.repeating import repeating
from benchctl.worker.failures import MAX_TRACEBACK_CHARS

# Python ignores these signals, and a program would inherit that unless they are reset.
_IGNORED_SIGNALS = [getattr(signal, name) for name in ("SIGPIPE", "SIGXFSZ") if hasattr(signal, name)]
# Only the end of a long output is kept, since the worker's memory is the floor of a program's.
_KEPT_BYTES = 1 << 22
# No pipe holds more than this, so one read takes all that a program has left in it.
_PIPE_BYTES = 1 << 20
# A harness runs each benchmark for half a second or more, so it is seen several times at this interval.
_WATCH_INTERVAL_S = 0.1
# A runtime's own threads compute for less than this beside a program that keeps to one core.
_IDLE_THREADS_S = 0.005
# Starting and ending keep a brief program off the cores for less than this share of its life.
_WAITING_SHARE = 0.25


class FinishedProgram(NamedTuple):
    argv: Sequence[str]
    code: int
    seconds: float
    usage: Any
    output: bytes
    errors: bytes

    @property
    def printed(self) -> str:
        return b"\n".join([self.output, self.errors]).decode(errors="replace").replace("\r\n", "\n").strip()

    @property
    def cpu_s(self) -> float | None:
        return self.usage.ru_utime + self.usage.ru_stime if self.usage else None

    @property
    def peak_bytes(self) -> int:
        return int(self.usage.ru_maxrss) * (1 if sys.platform == "darwin" else 1024)

    @property
    def has_threads(self) -> bool:
        """Tells whether the program is known to have computed on several cores at once."""
        return (self.cpu_s or 0) > self.seconds + _IDLE_THREADS_S

    @property
    def off_core_s(self) -> float:
        """The program has slept or waited for a core for at least this long."""
        return max(self.seconds - (self.cpu_s or self.seconds), 0)

    @property
    def has_waited(self) -> bool:
        """Tells whether other programs took its core away, often enough to spoil a time."""
        return bool(self.usage and self.usage.ru_nivcsw) and self.off_core_s > _WAITING_SHARE * self.seconds

    def require_success(self, allowed_codes: Collection[int] = ()) -> None:
        if self.code and self.code not in allowed_codes:
            errors = self.errors.decode(errors="replace").strip()[-MAX_TRACEBACK_CHARS:]
            ending = (
                f"exited with code {self.code}" if self.code > 0 else f"was killed by signal {-self.code}"
            )
            last_line = f": {errors.splitlines()[-1]}" if errors else ""
            raise ReportedFailure(f"{shlex.join(self.argv)} {ending}{last_line}", errors or None)


class _Streams(NamedTuple):
    input: int
    output: int | None
    """None asks for a pipe, whose content is kept."""
    errors: int


def execute(
    argv: Sequence[str],
    environment: Mapping[str, str],
    folder: str = "",
    keeps_output: bool = True,
    watch: Callable[[], None] | None = None,
) -> FinishedProgram:
    """The output goes to a pipe, since some programs, such as grep, skip their work for /dev/null.

    `watch` is called now and then while the program runs.
    """
    if not (program := shutil.which(argv[0])):
        raise UsageError(f"there is no program {argv[0]}, or it is not executable")
    run, program = _on_windows if sys.platform == "win32" else _spawned, os.path.abspath(program)
    watching = repeating(watch, _WATCH_INTERVAL_S) if watch else nullcontext()
    with tempfile.TemporaryFile(buffering=0) as errors, open(os.devnull, "r+b", buffering=0) as nothing:
        with chdir(folder) if folder else nullcontext(), watching:
            streams = _Streams(nothing.fileno(), None if keeps_output else nothing.fileno(), errors.fileno())
            code, seconds, usage, output = run(program, argv, environment, streams)
        errors.seek(max(errors.seek(0, os.SEEK_END) - _KEPT_BYTES, 0))
        return FinishedProgram(argv, code, seconds, usage, output, errors.read())


def _spawned(
    program: str, argv: Sequence[str], environment: Mapping[str, str], streams: _Streams
) -> tuple[int, float, Any, bytes]:
    chunks = deque[bytes]()
    with _drained_into(chunks) as pipe:
        actions = [
            (os.POSIX_SPAWN_DUP2, pipe if stream is None else stream, number)
            for number, stream in enumerate(streams)
        ]
        start = Clock.wall()
        pid = os.posix_spawn(
            program, list(argv), environment, file_actions=actions, setsigdef=_IGNORED_SIGNALS
        )
        _, status, usage = os.wait4(pid, 0)
        seconds = Clock.wall() - start
    return os.waitstatus_to_exitcode(status), seconds, usage, b"".join(chunks)


@contextmanager
def _drained_into(chunks: deque[bytes]) -> Iterator[int]:
    """A process that the program leaves behind may hold the pipe open, so its end cannot be waited for."""
    (reading, writing), (stopped, stopping) = os.pipe(), os.pipe()

    def drain() -> None:
        kept_bytes, is_last = 0, False
        while not is_last and reading in (ready := select.select([reading, stopped], [], [])[0]):
            is_last = stopped in ready
            chunks.append(os.read(reading, _PIPE_BYTES))
            kept_bytes += len(chunks[-1])
            while kept_bytes > _KEPT_BYTES:
                kept_bytes -= len(chunks.popleft())

    (thread := threading.Thread(target=drain)).start()
    try:
        yield writing
    finally:
        os.close(stopping)
        thread.join()
        for end in (reading, writing, stopped):
            os.close(end)


def _on_windows(
    program: str, argv: Sequence[str], environment: Mapping[str, str], streams: _Streams
) -> tuple[int, float, Any, bytes]:
    start, output = Clock.wall(), subprocess.PIPE if streams.output is None else streams.output
    done = subprocess.run(
        argv, executable=program, env=environment, stdin=streams.input, stdout=output, stderr=streams.errors
    )
    return done.returncode, Clock.wall() - start, None, (done.stdout or b"")[-_KEPT_BYTES:]
