"""The engine's end of a worker: it talks to the process, and makes sure that it ends."""

import codecs
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Protocol, Self, TypeVar, cast

import psutil

import benchctl
from benchctl.common import protocol
from benchctl.common.protocol import Finished, Message, Request, TrialFailure
from benchctl.common.reaper import (
    MARK_VARIABLE,
    OWN_GROUP,
    SCHEDULER_SIGNALS,
    kill_marked,
    mark_limit,
    python_command,
)
from benchctl.sides.side import WorkerEnv
from benchctl.spec.secrets import Secrets

_Reply = TypeVar("_Reply")

_PACKAGE = Path(benchctl.__file__).parent
_LIVENESS_CHECK_S, _SUSPENDED_S = 0.25, 1.0
# Without this variable JAX takes three quarters of a GPU at once, and leaves the other side none.
_DEFAULT_VARIABLES = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
_EXIT_GRACE_S = 5.0
_SCHEDULER_GRACE_S = 0.5
_TAIL_CHARACTERS, _TAIL_LINES = 24_000, 12
# Lines with these words are in every report of faulthandler's, and would push out the workload's own.
_CRASH_NOISE = (
    str(_PACKAGE),
    "Extension modules:",
    'File "<string>"',
    "Current thread 0x",
    *(f"{os.sep}{name}{os.sep}" for name in ("_pytest", "pluggy")),
)


class Process(Protocol):
    """A process is a Popen or a fork."""

    pid: int
    returncode: Any
    stdin: Any
    stdout: Any
    stderr: Any

    def poll(self) -> int | None: ...

    def wait(self, timeout: float | None = None) -> int: ...

    def kill(self) -> None: ...


def marked(name: str) -> dict[str, str]:
    return {MARK_VARIABLE: f"{name}."}


def new_process(env: WorkerEnv, name: str, module: str, function: str, *descriptors: int) -> Process:
    return subprocess.Popen(
        [*python_command(env.python, module, function), *map(str, descriptors)],
        cwd=env.folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        pass_fds=descriptors,
        env={**_DEFAULT_VARIABLES, **os.environ, **env.variables, **marked(name)},
        **OWN_GROUP,
    )


class Worker:
    """A worker is dead after `ask` has reported a crash or a timeout."""

    def __init__(self, process: Process, name: str, secrets: Secrets) -> None:
        self.name, self._process, self._secrets = name, process, secrets
        mark_limit(process.pid, name)
        self._older_pids = frozenset(psutil.pids()) - {process.pid}
        self._interpreter_pid = process.pid
        self._requests = self._process.stdin
        self._replies: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._printed_tail = ""
        self._ended = self._was_suspended = False
        self.waited_s = 0.0
        self.queued_s = 0.0
        """The worker had waited this long for a core in all when its last trial ended."""
        self._readers = [
            threading.Thread(target=self._read_replies, args=[self._process.stdout], daemon=True),
            threading.Thread(target=self._relay_prints, args=[self._process.stderr], daemon=True),
        ]
        for reader in self._readers:
            reader.start()

    def ask(self, request: Request[_Reply], timeout_s: float) -> _Reply | TrialFailure:
        self.tell(request)
        return cast("_Reply | TrialFailure", self.answer(timeout_s))

    def tell(self, request: Message) -> None:
        with suppress(OSError, ValueError):  # `answer` reports a worker that has died.
            protocol.send(self._requests, request)

    def answer(self, timeout_s: float, used_s: float = 0) -> Message:
        """Waits for the next reply. Earlier requests of the same trial have used `used_s` of the timeout."""
        until_s = self.waited_s + timeout_s - used_s
        while (left_s := until_s - self.waited_s) > 0:
            try:
                if reply := self._next_reply(min(left_s, _LIVENESS_CHECK_S)):
                    if isinstance(reply, Finished | TrialFailure):  # A later crash has nothing to do with it.
                        self._printed_tail = ""
                    return reply
            except queue.Empty:
                # A forked child can hold the pipe open after the worker's death.
                if self._process.poll() is None:
                    continue
            self.close()
            if _signal_name(self._process.returncode) in (*SCHEDULER_SIGNALS, "SIGKILL"):
                # A scheduler that ends the whole job ends benchctl next, so this waits rather than
                # record a failure that is not the workload's.
                time.sleep(_SCHEDULER_GRACE_S)
            return self._failure(_cause_of_death(self._process.returncode))
        self.kill()
        failure = self._failure(f"timed out after {timeout_s:g} s; raise timeout= if it needs longer")
        failure.timeout_s = timeout_s
        return failure

    def _next_reply(self, wait_s: float) -> Message | None:
        """A wait that takes far longer than was asked means that this process was stopped meanwhile."""
        started = time.monotonic()
        try:
            return self._replies.get(timeout=wait_s)
        finally:
            took_s = time.monotonic() - started
            self._was_suspended |= took_s > _SUSPENDED_S
            self.waited_s += min(took_s, wait_s)

    def was_suspended(self) -> bool:
        """Returns whether benchctl has been suspended since this was last asked."""
        was_suspended, self._was_suspended = self._was_suspended, False
        return was_suspended

    @cached_property
    def _interpreter(self) -> psutil.Process:
        """What was started may only have launched it, as python.exe in a virtual environment does."""
        started = psutil.Process(self._process.pid)
        launched = started.children(recursive=True) if started.pid != self._interpreter_pid else []
        return next((child for child in launched if child.pid == self._interpreter_pid), started)

    @contextmanager
    def paused(self) -> Iterator[None]:
        process = self._interpreter if self.alive else None
        with suppress(psutil.Error):
            if process:
                process.suspend()
        try:
            yield
        finally:
            with suppress(psutil.Error):
                if process:
                    process.resume()

    def hang_up(self) -> None:
        with suppress(OSError):
            self._requests.close()

    def close(self) -> None:
        """Lets the worker exit by itself, so that exit handlers run, and then kills what remains."""
        self.hang_up()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_GRACE_S)
        self.kill()

    def kill(self) -> None:
        if self._ended:
            return
        kill_marked(f"{self.name}.", self._older_pids)
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        self.hang_up()
        for reader in self._readers:
            reader.join(timeout=1)
        self._ended = True

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_kind: object, *_: object) -> None:
        if error_kind:
            self.kill()
        else:
            self.close()

    def _failure(self, cause: str) -> TrialFailure:
        lines = [line for line in self._printed_tail.splitlines() if not any(n in line for n in _CRASH_NOISE)]
        tail = "\n".join([line for line in lines if line.strip()][-_TAIL_LINES:])
        return TrialFailure(status="failed", reason=f"{cause}\nIts last output:\n{tail}" if tail else cause)

    def _read_replies(self, stream: IO[bytes]) -> None:
        with stream:
            for line in stream:
                print(line.removesuffix(protocol.GREETING).decode(errors="replace"), end="", file=sys.stderr)
                if line.endswith(protocol.GREETING):
                    self._interpreter_pid = int(stream.readline())
                    break
            while reply := protocol.receive(stream):
                self._replies.put(reply)
        self._replies.put(None)

    def _relay_prints(self, stream: IO[bytes]) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        with stream:
            while chunk := os.read(stream.fileno(), 1 << 16):
                text = decoder.decode(chunk)
                self._printed_tail = (self._printed_tail + text)[-_TAIL_CHARACTERS:]
                with suppress(OSError, ValueError):  # The worker must not block because nobody listens.
                    sys.stderr.write(self._secrets.scrub(text))


def close_together(workers: Collection[Worker]) -> None:
    """They all hear of it first, so that they exit at the same time."""
    for worker in workers:
        worker.hang_up()
    for worker in workers:
        worker.close()


def _signal_name(code: int) -> str | None:
    return {member.value: member.name for member in signal.Signals}.get(-code)


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"the worker exited with code {code}"
    name = _signal_name(code) or "a signal"
    hint = ", perhaps because memory ran out" if name == "SIGKILL" else ""
    return f"the worker was killed by {name} (signal {-code}){hint}"
