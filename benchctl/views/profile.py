"""What `--profile` found, as lines of text and as JSON."""

from collections.abc import Iterator
from typing import Any

from benchctl.analysis.profiles import Profile, Shift
from benchctl.common.records import Frame
from benchctl.views import units

_MOST_SHOWN, _LONGEST_NAME = 3, 120


def profile_lines(profile: Profile, where: str) -> Iterator[str]:
    if not profile.shifts:
        yield f"profile{where}: no function or kernel stands out"
    for shift in profile.shifts[:_MOST_SHOWN]:
        low, high = map(_signed, shift.interval)
        counts = ", launched {:g} and {:g} times".format(*shift.counts) if shift.counts else ""
        times = f"{units.duration(shift.a_s)} to {units.duration(shift.b_s)}"
        change = f"{_signed(shift.b_s - shift.a_s)} [{low}, {high}]"
        yield f"profile{where}: {change} in {frame_name(shift.frame)}, from {times}{counts}"
    if caller := profile.caller:
        yield f"profile{where}: most of the change is under {frame_name(caller)}"


def frame_name(frame: Frame) -> str:
    """A C++ kernel's name can fill a screen."""
    name, file = frame
    return name[:_LONGEST_NAME] + "..." * (len(name) > _LONGEST_NAME) + (f" ({file})" if file else "")


def shift_json(shift: Shift) -> dict[str, Any]:
    name, file = shift.frame
    counts = {"counts": shift.counts} if shift.counts else {}
    return {"name": name, "file": file, "a": shift.a_s, "b": shift.b_s, "interval": shift.interval, **counts}


def _signed(seconds: float) -> str:
    return "+" * (seconds > 0) + units.duration(seconds)
