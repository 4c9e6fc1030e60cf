"""Records which functions are entered, by the cheapest means that each Python has."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

if sys.version_info >= (3, 12):

    class Entries:
        """Each function reports only its first call, so the others cost nothing."""

        # Python leaves this number free of any convention, so a workload's own profiler does not meet it.
        _TOOL = 4

        def __init__(self) -> None:
            self._codes: list[CodeType] = []
            sys.monitoring.use_tool_id(self._TOOL, "benchctl")
            events = sys.monitoring.events
            for event in (events.PY_START, events.PY_RESUME):
                sys.monitoring.register_callback(self._TOOL, event, self._note)
            sys.monitoring.set_events(self._TOOL, events.PY_START | events.PY_RESUME)

        def _note(self, code: CodeType, _offset: int) -> object:
            self._codes.append(code)
            return sys.monitoring.DISABLE

        def take(self) -> list[CodeType]:
            codes, self._codes = self._codes, []
            sys.monitoring.restart_events()
            return codes

else:
    from _lsprof import Profiler  # This is cProfile's core, without the modules that print its tables.

    class Entries:
        def __init__(self) -> None:
            self._profiler = Profiler()
            self._profiler.enable(subcalls=False, builtins=False)

        def take(self) -> list[CodeType]:
            self._profiler.disable()
            codes = [entry.code for entry in self._profiler.getstats() if not isinstance(entry.code, str)]
            self._profiler.clear()
            self._profiler.enable(subcalls=False, builtins=False)
            return codes
