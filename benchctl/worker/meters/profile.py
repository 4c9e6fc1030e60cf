"""Records where the time of a trial's samples goes: by Python stack, or on a GPU by kernel."""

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
from benchctl.worker.meters import native_profile
from benchctl.worker.sampler import Sampler
from benchctl.worker.series import Series
from benchctl.worker.timers.device import DeviceTimer

Frame = tuple[str, str | None]
"""A frame is a name and its file. It has no line, because lines move between revisions."""

# At this interval, even a sample of a millisecond gets several looks at the stack.
_INTERVAL_S = 1.5e-4
# Calls run for this long to show whether they ever block.
_TRIAL_RUN_S = 0.05
_TIMED_CODE = Sampler.time_batch.__code__
# A frame that has not passed this bytecode offset has only just been entered.
_ENTRY_OFFSET = 2
_WORKER_FOLDER = os.path.dirname(os.path.dirname(__file__))
_OUTSIDE_PYTHON: Frame = ("(outside Python functions)", None)
_GAPS: Frame = ("(between kernels)", None)


def start_profile(sampler: Sampler, series: Series) -> "StackProfile | KernelProfile":
    profile: StackProfile | KernelProfile
    if isinstance(sampler.timer, DeviceTimer) and hasattr(sampler.timer.backend_timer, "kernels"):
        profile = KernelProfile(sampler)
    else:
        series.restore_wall_timer()
        profile = StackProfile(sampler)
    series.meters.insert(0, profile)
    return profile


class StackProfile:
    """Looks at the stack at intervals, because tracing every call would inflate the small functions."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler, self._rng = sampler, random.Random()
        self._weights: dict[tuple[CodeType, ...], float] = defaultdict(float)
        self._modules: dict[CodeType, object] = {}
        self._total_s, self._calls, self._began, self._looked_at = 0.0, 0, 0.0, 0.0
        self._may_interrupt = sys.platform != "win32" and not _blocks(sampler)
        """A signal cuts a blocking call short, and compiled code need not try it again."""
        self._ticker = (_Alarm if self._may_interrupt else _Watcher)(self._look)

    def before_sample(self) -> None:
        # The first look comes at a random time, or every sample would be seen at the same places.
        self._ticker.start(self._rng.uniform(1e-6, _INTERVAL_S))
        self._began = self._looked_at = Clock.wall()

    def after_sample(self) -> None:
        self._total_s += Clock.wall() - self._began
        self._calls += self._sampler.batch
        self._ticker.stop()

    def _look(self, frame: FrameType | None) -> None:
        """Weighs the stack by the time since the last look, because compiled code makes a signal wait."""
        weight_s, codes = max(_INTERVAL_S, Clock.wall() - self._looked_at), []
        # Python handles a signal as it enters a function, which has then done nothing yet.
        if frame and frame.f_lasti <= _ENTRY_OFFSET and frame.f_code is not _TIMED_CODE:
            frame = frame.f_back
        while frame and (code := frame.f_code) is not _TIMED_CODE:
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
            workload_codes = (
                code for code in reversed(codes) if not code.co_filename.startswith(_WORKER_FOLDER)
            )
            frames = tuple(
                (c.co_qualname, _short_path(c.co_filename, self._modules[c])) for c in workload_codes
            )
            stacks[frames or (_OUTSIDE_PYTHON,)] += weight_s * scale
        return {"profile": [{"stack": stack, "seconds": seconds} for stack, seconds in stacks.items()]}

    def native_fields(self, program: str | None) -> dict[str, Any]:
        if sys.platform != "linux" or not native_profile.has_extension_modules():
            return {}
        if not program:
            return {"native_profile_reason": "that needs benchctl's extra 'profile'"}
        if not self._may_interrupt:
            return {
                "native_profile_reason": "its calls block, and stopping them for a look may cut that short"
            }
        return native_profile.native_fields(program, self._sampler, self._total_s / max(self._calls, 1))


def _blocks(sampler: Sampler) -> bool:
    """The system counts how often a thread has given up its core to wait for something."""
    import resource

    who, until = getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF), Clock.wall() + _TRIAL_RUN_S
    while Clock.wall() < until:
        sampler.prepare()
        waits_before = resource.getrusage(who).ru_nvcsw
        sampler.time_batch()
        if resource.getrusage(who).ru_nvcsw > waits_before:
            return True
    return False


class _Alarm:
    def __init__(self, look: Callable[[FrameType | None], None]) -> None:
        self._look, self._previous_handler = look, signal.signal(signal.SIGALRM, self._ring)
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
        signal.signal(signal.SIGALRM, self._previous_handler)


class _Watcher:
    """A thread looks where no signal may. It waits for the GIL, so it favours code that releases that."""

    def __init__(self, look: Callable[[FrameType | None], None]) -> None:
        self._is_open, self._previous_switch_s, main = True, sys.getswitchinterval(), threading.get_ident()
        self._is_sampling = threading.Event()

        def watch() -> None:
            while self._is_sampling.wait() and self._is_open:
                time.sleep(_INTERVAL_S)
                look(sys._current_frames()[main])

        sys.setswitchinterval(_INTERVAL_S)
        self._thread = threading.Thread(target=watch, daemon=True)
        self._thread.start()

    def start(self, first_s: float) -> None:
        self._is_sampling.set()

    def stop(self) -> None:
        self._is_sampling.clear()

    def close(self) -> None:
        self._is_open = False
        self._is_sampling.set()
        self._thread.join()
        sys.setswitchinterval(self._previous_switch_s)


def _short_path(file: str, module: object) -> str:
    """Returns the path from its top package on, so that it is the same in every snapshot."""
    parts = file.split(os.sep)
    return "/".join(parts[-1 - str(module).count(".") - (parts[-1] == "__init__.py") :])


class KernelProfile:
    """Adds up the kernels of each sample, for a timer that names them."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler, self._calls = sampler, 0
        self._launches_s: dict[Frame, list[float]] = defaultdict(list)

    def before_sample(self) -> None:
        pass

    def after_sample(self) -> None:
        if isinstance(self._sampler.timer, DeviceTimer):  # The trial may have fallen back to wall times.
            timer = self._sampler.timer.backend_timer
            self._calls += 1
            for name, seconds in timer.kernels:
                self._launches_s[name, None].append(seconds)
            self._launches_s[_GAPS].append(timer.span_s * timer.idle_share)

    def close(self) -> None:
        pass

    def fields(self, sample_count: int) -> dict[str, Any]:
        return {
            "profile": [
                {"stack": [frame], "seconds": sum(times_s) / self._calls}
                | ({} if frame == _GAPS else {"count": len(times_s) / self._calls})
                for frame, times_s in self._launches_s.items()
            ]
        }

    def native_fields(self, program: str | None) -> dict[str, Any]:
        return {}
