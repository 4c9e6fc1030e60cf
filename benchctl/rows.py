"""Any result as plain rows, for pandas and the like."""

import os
import warnings
from pathlib import Path
from typing import Any

from benchctl.cli.catalog import find_catalog
from benchctl.errors import UsageError
from benchctl.formats.reading import read_result
from benchctl.records import Trial

_FIELDS = (
    *("round", "process", "status", "reason", "started_s"),
    *("seconds", "statistic", "timer", "cache", "first_call_seconds"),
)


def load_rows(path: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """A flat dict for each trial of whatever `benchctl show` reads: `pandas.DataFrame(load_rows(path))`.

    Raises ValueError, naming the cause, if the result cannot be read. What there is to know about
    it, such as a cut-off end, is issued as a UserWarning.
    """
    try:
        run = read_result(Path(path).expanduser(), find_catalog(None).formats())
    except UsageError as error:
        raise ValueError(str(error)) from None
    for warning in run.warnings:
        warnings.warn(warning, stacklevel=2)
    identities = {
        case: {"name": case.name, "suite": case.suite, **{f"params.{k}": v for k, v in case.params.items()}}
        for case in run.by_case()
    }
    return [identities[trial.case] | _measurements(trial) for trial in run.trials]


def _measurements(trial: Trial) -> dict[str, Any]:
    return {
        **{name: getattr(trial, name) for name in _FIELDS},
        "peak_extra_bytes": trial.peak.peak_extra_bytes if trial.peak else None,
        "samples": list(trial.samples),
        **{f"metrics.{name}": value for name, value in trial.metrics.items()},
    }
