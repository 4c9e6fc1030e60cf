"""One measurement at a time on each device of this machine, whoever started it.

The locks are the system's own, so a holder that dies frees them. Beside each lies a note that names
the holder, for the sake of those who wait.
"""

import errno
import getpass
import hashlib
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec
import psutil
from filelock import FileLock, Timeout

from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind
from benchctl.common.observer import Observer
from benchctl.common.reaper import MARK_VARIABLE

FOLDER_VARIABLE = "BENCHCTL_LOCK_DIR"

_POLL_S = 0.1
_LONGEST_CLEAN_UP_S = 10.0

DeviceInfo = Mapping[str, Any]


@dataclass(frozen=True)
class _Holder:
    user: str
    pid: int
    purpose: str
    since: str
    reapers: dict[int, float]
    """Each reaper's id has its start time, which tells it from a later process with the same id."""

    def __str__(self) -> str:
        return f"{self.purpose} (user {self.user}, process {self.pid}, since {self.since})"


class DeviceLocks(ExitStack):
    def __init__(self, purpose: str, observer: Observer) -> None:
        super().__init__()
        self._purpose, self._observer = purpose, observer
        self._labels: dict[str, str] = {}
        self._held: dict[str, ExitStack] = {}
        self.callback(self._release_after, None)

    def hold(self, devices: Iterable[DeviceInfo]) -> None:
        """All commands take locks in one order, so that no two wait for each other.

        A workload may show only later that it needs a device. Those after it in the order are then given up
        first, and taken again. Nothing is being timed meanwhile.
        """
        self._labels |= {name: label for info in devices for name, label in _locks_of(info).items()}
        for name in sorted(self._labels, key=_rank):
            if name not in self._held:
                self._release_after(name)
                holding = self._held[name] = ExitStack()
                holding.enter_context(_holding(name, self._labels[name], self._purpose, self._observer))

    def _release_after(self, first: str | None) -> None:
        for name in [name for name in self._held if first is None or _rank(name) > _rank(first)]:
            self._held.pop(name).close()


def _rank(name: str) -> tuple[bool, str]:
    return name != "cpu", name


class _Lock:
    """A lock is a file and, on Linux, also an abstract socket, which still holds if the file is deleted."""

    def __init__(self, path: Path) -> None:
        self._file = FileLock(path, mode=0o666)
        self._name = b"\0benchctl-" + hashlib.sha256(os.fsencode(path.resolve())).hexdigest().encode()
        self._socket: socket.socket | None = None

    def try_for(self, timeout_s: float) -> bool:
        try:
            self._file.acquire(timeout=timeout_s, poll_interval=_POLL_S)
        except Timeout:
            return False
        if sys.platform == "linux":
            try:
                self._socket = socket.socket(socket.AF_UNIX)
                self._socket.bind(self._name)  # Nothing listens on it.
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    self.release()
                    time.sleep(timeout_s)
                    return False
        return True

    def release(self) -> None:
        if self._socket:
            self._socket.close()
        self._file.release()


def _locks_of(info: DeviceInfo) -> dict[str, str]:
    """Returns the name of each lock that a device needs, with the device's label for messages.

    A GPU goes by its UUID where that is known, since `cuda:0` may be another card in another process.
    """
    device, model = str(info["device"]), str(info.get("model") or "")
    if device == "cpu" or info.get("is_software"):
        return {"cpu": "the CPU"}
    names = [str(info["uuid"])] if info.get("uuid") else _nvidia_uuids(model) or [device.removesuffix(":0")]
    return {re.sub(r"[^\w-]", "_", name): f"{device} ({model})" if model else device for name in names}


def _nvidia_uuids(model: str) -> list[str]:
    """Returns the UUIDs of all cards of a model. A Vulkan device gives none, so its run locks them all."""
    try:
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=30).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    return re.findall(rf": {re.escape(model)} \(UUID: (GPU-[\w-]+)\)", listed)


def _folder() -> Path:
    """The temporary folder would not do: macOS gives one to each user, and a scheduler to each job."""
    shared = os.environ.get("PROGRAMDATA", "C:/ProgramData") if sys.platform == "win32" else "/tmp"
    folder = Path(os.environ.get(FOLDER_VARIABLE) or Path(shared, "benchctl-locks"))
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o777)  # The sticky bit would keep one user from replacing another's note.
    return folder


@contextmanager
def _holding(name: str, label: str, purpose: str, observer: Observer) -> Iterator[None]:
    try:
        path = _folder() / f"{name}.lock"
        lock, note = _Lock(path), path.with_suffix(".json")
        is_ours = _acquire(lock, note, label, observer)
    except OSError as error:
        raise UsageError(
            f"cannot lock {label} in {error.filename or 'the lock folder'}: {error.strerror or error}; "
            f"set {FOLDER_VARIABLE} to a local folder that all who measure here can write to"
        ) from error
    if not is_ours:
        yield
        return
    try:
        if dead := _read_note(note):
            _await_clean_up(dead)
        _write_note(note, purpose)
        yield
    finally:
        with suppress(OSError):
            note.unlink()
        lock.release()


def _acquire(lock: _Lock, note: Path, label: str, observer: Observer) -> bool:
    """A run inside a workload never waits, because the run around it may be what it would wait for."""
    if lock.try_for(_POLL_S):
        return True
    if enclosing := _enclosing_processes():
        if (holder := _read_note(note)) and holder.pid not in enclosing:
            observer.warn(Kind.NESTED_RUN(device=label, holder=holder))
        return False
    began, announced = time.monotonic(), _read_note(note)
    observer.say(f"waiting for {label}, in use by {announced or 'another run'}")
    while not lock.try_for(1.0):
        if (holder := _read_note(note)) and holder != announced:
            observer.say(f"waiting for {label}, now in use by {(announced := holder)}")
    observer.say(f"{label} is free after {time.monotonic() - began:.0f} s")
    return True


def _enclosing_processes() -> set[int]:
    """Returns this process and its ancestors, if one of them is a worker or bears a worker's mark."""
    lineage = [psutil.Process(), *psutil.Process().parents()]
    for process in lineage:
        with suppress(psutil.Error, OSError):
            if MARK_VARIABLE in process.environ():
                return {member.pid for member in lineage}
    return set()


def _read_note(path: Path) -> _Holder | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Holder)
    except (OSError, ValueError, msgspec.DecodeError):
        return None


def _write_note(path: Path, purpose: str) -> None:
    """The note is written apart and renamed, so that a link that was put in its place is not followed."""
    holder = _Holder(_user(), os.getpid(), purpose, time.strftime("%H:%M"), dict(_reapers()))
    with suppress(OSError):  # The lock works without it.
        descriptor, draft = tempfile.mkstemp(dir=path.parent)
        try:
            with open(descriptor, "w", encoding="utf-8") as file:
                json.dump(asdict(holder), file)
            os.chmod(draft, 0o644)
            os.replace(draft, path)
        finally:
            Path(draft).unlink(missing_ok=True)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def _reapers() -> Iterator[tuple[int, float]]:
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any("stand_guard" in word for word in child.cmdline()):  # A notebook may have other children.
                yield child.pid, child.create_time()


def _await_clean_up(dead: _Holder) -> None:
    """A killed holder's worker goes on computing until its reaper has ended it."""
    deadline = time.monotonic() + _LONGEST_CLEAN_UP_S
    for pid, started in dead.reapers.items():
        with suppress(psutil.Error, ValueError, OverflowError):
            reaper = psutil.Process(pid)
            is_same = abs(reaper.create_time() - started) < 2
            while is_same and reaper.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.02)
