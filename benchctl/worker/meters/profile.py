"""Where the time of a trial's samples goes: by Python stack, or on a GPU by kernel."""

import os
import random
import signal
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from benchctl.common.clocks import Clock
from benchctl.worker.sampler import Sampler

Frame = tuple[str, str | None]
"""A name and its file. Lines move between revisions, so they play no part."""

_INTERVAL_S = 1.5e-4
_TIMING, _ENTERED = Sampler.time_batch.__code__, 2
_OURS = os.path.dirname(os.path.dirname(__file__))
_OUTSIDE_PYTHON: Frame = ("(outside Python functions)", None)
_GAPS: Frame = ("(between kernels)", None)


class StackProfile:
    """A timer's signal looks at the stack. Tracing every call would inflate the small ones."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler, self._rng = sampler, random.Random()
        self._weights: dict[tuple[CodeType, ...], float] = defaultdict(float)
        self._modules: dict[CodeType, object] = {}
        self._total_s, self._calls, self._began, self._looked_at = 0.0, 0, 0.0, 0.0
        self._ticker = (_Alarm if hasattr(signal, "setitimer") else _Watcher)(self._look)

    def before_sample(self) -> None:
        self._ticker.start(self._rng.uniform(1e-6, _INTERVAL_S))  # Or it would look at the same places.
        self._began = self._looked_at = Clock.wall()

    def after_sample(self) -> None:
        self._total_s += Clock.wall() - self._began
        self._calls += self._sampler.batch
        self._ticker.stop()

    def _look(self, frame: FrameType | None) -> None:
        """It counts for the time since the last look, since compiled code makes a signal wait."""
        weight_s, codes = max(_INTERVAL_S, Clock.wall() - self._looked_at), []
        # Python handles a signal as it enters a function, which has then done nothing yet.
        if frame and frame.f_lasti <= _ENTERED and frame.f_code is not _TIMING:
            frame = frame.f_back
        while frame and (code := frame.f_code) is not _TIMING:
            codes.append(code)
            if code not in self._modules:
                self._modules[code] = frame.f_globals.get("__name__")
            frame = frame.f_back
        if frame:
            self._weights[tuple(codes)] += weight_s
        self._looked_at = Clock.wall()

    def close(self) -> None:
        self._ticker.close()

    def fields(self, sample_count: int) -> dict[str, Any]:
        scale = self._total_s / max(self._calls, 1) / (sum(self._weights.values()) or 1)
        stacks: dict[tuple[Frame, ...], float] = defaultdict(float)
        for codes, weight_s in self._weights.items():
            theirs = (code for code in reversed(codes) if not code.co_filename.startswith(_OURS))
            frames = tuple((c.co_qualname, _short_path(c.co_filename, self._modules[c])) for c in theirs)
            stacks[frames or (_OUTSIDE_PYTHON,)] += weight_s * scale
        return {"profile": [{"stack": stack, "seconds": seconds} for stack, seconds in stacks.items()]}


class _Alarm:
    def __init__(self, look: Callable[[FrameType | None], None]) -> None:
        self._look, self._usual = look, signal.signal(signal.SIGALRM, self._ring)
        self._is_looking = False
        signal.siginterrupt(signal.SIGALRM, False)

    def _ring(self, _number: int, frame: FrameType | None) -> None:
        if not self._is_looking:  # A deep stack can take longer than the interval.
            self._is_looking = True
            self._look(frame)
            self._is_looking = False

    def start(self, first_s: float) -> None:
        signal.setitimer(signal.ITIMER_REAL, first_s, _INTERVAL_S)

    def stop(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)

    def close(self) -> None:
        self.stop()
        signal.signal(signal.SIGALRM, self._usual)


class _Watcher:
    """For Windows. A thread has to wait for the GIL, so it looks more rarely, and misses a call's start."""

    def __init__(self, look: Callable[[FrameType | None], None]) -> None:
        self._is_open, self._usual_s, main = True, sys.getswitchinterval(), threading.get_ident()

        def watch() -> None:
            while self._is_open:
                time.sleep(_INTERVAL_S)
                look(sys._current_frames()[main])

        sys.setswitchinterval(_INTERVAL_S)
        threading.Thread(target=watch, daemon=True).start()

    def start(self, first_s: float) -> None:
        pass

    def stop(self) -> None:
        pass

    def close(self) -> None:
        self._is_open = False
        sys.setswitchinterval(self._usual_s)


def _short_path(file: str, module: object) -> str:
    """From its top package on, so that it is the same in every snapshot."""
    parts = file.split(os.sep)
    return "/".join(parts[-1 - str(module).count(".") - (parts[-1] == "__init__.py") :])


class KernelProfile:
    def __init__(self, sampler: Sampler) -> None:
        self._sampler, self._calls = sampler, 0
        self._launches_s: dict[Frame, list[float]] = defaultdict(list)

    def before_sample(self) -> None:
        pass

    def after_sample(self) -> None:
        if timer := self._sampler.device_timer:
            self._calls += 1
            for name, seconds in timer.kernels:
                self._launches_s[name, None].append(seconds)
            self._launches_s[_GAPS].append(timer.span_s * timer.idle_share)

    def close(self) -> None:
        pass

    def fields(self, sample_count: int) -> dict[str, Any]:
        return {
            "profile": [
                {"stack": [frame], "seconds": sum(own) / self._calls}
                | ({} if frame == _GAPS else {"count": len(own) / self._calls})
                for frame, own in self._launches_s.items()
            ]
        }
