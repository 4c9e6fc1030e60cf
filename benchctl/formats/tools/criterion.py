"""Reads criterion's folder of results, which is usually target/criterion."""

import json
from pathlib import Path
from statistics import median
from typing import Annotated

from msgspec import Meta, Struct

from benchctl.common.errors import UsageError
from benchctl.common.harness_output.criterion import DESCRIPTION, SAMPLES, figures_of
from benchctl.common.records import Run, Trial
from benchctl.formats.tools import importer
from benchctl.spec.validation import validated

_TOOL = "criterion"
# A benchmark lies below its group, its function and its value, and those may lie in a folder for each run.
_DEEPEST = 4


class _Samples(Struct):
    iters: list[Annotated[float, Meta(ge=1, le=2.0**64)]]
    times: list[float]


def read_criterion(folder: Path) -> Run | None:
    """Returns None for any other folder. A benchmark that is there twice was run in two processes."""
    patterns = ("*/" * depth + f"new/{DESCRIPTION}" for depth in range(_DEEPEST + 1))
    if not (files := sorted(file for pattern in patterns for file in folder.glob(pattern))):
        return None
    results = list(map(_result_in, files))
    names = list(dict.fromkeys(name for name, _, _ in results))
    cases = dict(zip(names, importer.cases_named(_TOOL, ((name, name, {}) for name in names)), strict=True))
    trials = [
        Trial(
            case=cases[name],
            process=str(number),
            seconds=median(times),
            samples=times,
            timer="wall",
            metrics=rates,
        )
        for number, (name, times, rates) in enumerate(results)
    ]
    return importer.completed(Run(trials=trials), _TOOL)


def _result_in(file: Path) -> tuple[str, list[float], dict[str, float]]:
    try:
        description, samples = (
            json.loads(file.with_name(name).read_bytes()) for name in (DESCRIPTION, SAMPLES)
        )
        validated(samples, _Samples, SAMPLES)
        times, rates = figures_of(description, samples)
        return (
            str(description["full_id"]),
            [importer.time_of(time, str(file.parent)) for time in times],
            rates,
        )
    except (ValueError, LookupError, TypeError, AttributeError, ZeroDivisionError, RecursionError) as error:
        raise UsageError(f"{file.parent} does not hold a whole result of criterion's: {error}") from None
