"""Shows what `--profile` found, as lines of text and as JSON."""

from collections.abc import Iterator
from typing import Any

from benchctl.analysis.profiles import Profile, Shift
from benchctl.common.records import Frame
from benchctl.views import units

# Only the largest shifts are printed, because the JSON and the report have them all.
_MAX_SHIFTS = 3
# A name is cut at this length, because a C++ kernel's can fill a screen.
_MAX_NAME_CHARACTERS = 120


def profile_lines(profile: Profile, where: str) -> Iterator[str]:
    if not (profile.shifts or profile.native_shifts):
        yield f"profile{where}: no function or kernel stands out"
    for shift in profile.shifts[:_MAX_SHIFTS]:
        yield f"profile{where}: {_described(shift)}"
    if caller := profile.caller:
        yield f"profile{where}: most of the change is under {frame_name(caller)}"
    for shift in profile.native_shifts[:_MAX_SHIFTS]:
        yield f"profile{where}, in compiled code: {_described(shift)}"


def _described(shift: Shift) -> str:
    low, high = map(_signed, shift.interval)
    counts = ", launched {:g} and {:g} times".format(*shift.counts) if shift.counts else ""
    times = f"{units.duration(shift.a_s)} to {units.duration(shift.b_s)}"
    change = f"{_signed(shift.b_s - shift.a_s)} [{low}, {high}]"
    return f"{change} in {frame_name(shift.frame)}, from {times}{counts}"


def frame_name(frame: Frame) -> str:
    name, file = frame
    if len(name) > _MAX_NAME_CHARACTERS:
        name = f"{name[:_MAX_NAME_CHARACTERS]}..."
    return f"{name} ({file})" if file else name


def shift_json(shift: Shift) -> dict[str, Any]:
    name, file = shift.frame
    counts = {"counts": shift.counts} if shift.counts else {}
    return {"name": name, "file": file, "a": shift.a_s, "b": shift.b_s, "interval": shift.interval, **counts}


def _signed(seconds: float) -> str:
    return ("+" if seconds > 0 else "") + units.duration(seconds)
