"""Notes which of a side's code a worker runs and which files it opens. Such a worker's times are not kept."""

from __future__ import annotations

import _thread
import os
import sys
from contextlib import suppress

from benchctl.common.protocol import Trace
from benchctl.worker.entries import Entries
from benchctl.worker.meters import children

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

_THREADS, _CHILDREN = "the code uses threads", "the code uses child processes"
_BLIND_SPOTS = {
    "os.fork": _CHILDREN,
    "os.system": _CHILDREN,
    "sys.setprofile": "the code uses a profiler of its own",
}
# Plugins and libraries ask these about the machine and the commit, and none of them runs a project's code.
_INERT_PROGRAMS = ("git", "hg", "uname", "lscpu", "sysctl", "ldconfig", "file")
_THREAD_STARTERS = {"start_new_thread", "_start_new_thread", "_start_joinable_thread"}
_FUNCTION = type(lambda: None)


class Tracer:
    def __init__(self, folder: str) -> None:
        """Only the code in `folder` is reported."""
        self._folder, self._places = os.path.join(os.path.realpath(folder), ""), dict[str, str | None]()
        self._entries, self._is_listening = Entries(), False
        self.case_count = 0
        sys.addaudithook(self._hear)
        self._start()
        # Nobody has seen what these did when the interpreter imported them.
        self._read.update(getattr(module, "__file__", None) or "" for module in list(sys.modules.values()))

    def _start(self) -> None:
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._inspected: set[Any] = set()
        self._blind_spot: str | None = None
        self._children_before, self._has_inert_children = children.usage(), False
        self._is_listening = True

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_listening:
            return
        if event == "object.__getattr__":
            # Numba, Triton and torch.compile read a function's code, and then run their own version of it.
            if arguments[1] == "__code__" and type(arguments[0]) is _FUNCTION:
                self._inspected.add(arguments[0])
        elif event == "open":
            path, _, flags = arguments
            _note(self._read if not flags & (os.O_WRONLY | os.O_TRUNC) else self._written, path)
        elif event == "os.rename":
            _note(self._written, arguments[1])
        elif event == "subprocess.Popen":
            program = arguments[0] or str(arguments[1]).partition(" ")[0]  # Windows gives a command line.
            if os.path.basename(os.fsdecode(program)) in _INERT_PROGRAMS:
                self._has_inert_children = True
            else:
                self._blind_spot = _CHILDREN
        elif event in _BLIND_SPOTS:
            self._blind_spot = _BLIND_SPOTS[event]

    def take(self) -> Trace:
        """Returns what has happened since this was last asked."""
        self._is_listening = False
        entered = self._entries.take()
        codes: list[CodeType] = [*entered, *(function.__code__ for function in self._inspected)]
        own = [(place, code) for code in codes if (place := self._place_of(code.co_filename))]
        if _thread._count() or any(map(_starts_threads, entered)):
            self._blind_spot = _THREADS
        elif children.usage() != self._children_before and (
            children.has_children() or not self._has_inert_children
        ):
            self._blind_spot = _CHILDREN
        trace = Trace(
            modules=sorted({place for place, code in own if code.co_name == "<module>"}),
            functions=sorted(
                {(place, code.co_firstlineno) for place, code in own if code.co_name != "<module>"}
            ),
            read=[os.path.realpath(file) for file in self._read if file],
            written=[os.path.realpath(file) for file in self._written],
            is_fresh=self.case_count <= 1,
            blind_spot=self._blind_spot,
        )
        self._start()
        return trace

    def _place_of(self, file: str) -> str | None:
        if file not in self._places:
            path = os.path.realpath(file) if not file.startswith("<") else ""
            self._places[file] = path.removeprefix(self._folder) if path.startswith(self._folder) else None
        return self._places[file]


def _note(files: set[str], path: Any) -> None:
    with suppress(TypeError, OSError):  # A descriptor has no path.
        # Bytecode is only another form of a file that the trace knows.
        if ".pyc" not in (name := os.path.abspath(os.fsdecode(path))) and "\0" not in name:
            files.add(name)


def _starts_threads(code: CodeType) -> bool:
    """Python 3.11 has no audit event for a new thread, so this goes by what the code calls."""
    return code.co_name != "<module>" and not _THREAD_STARTERS.isdisjoint(code.co_names)
