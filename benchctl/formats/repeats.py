"""Reads a folder of another tool's files as repeats of one measurement.

Most tools measure in a single process, so running one several times is the only way to an interval.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchctl.analysis.environment_diff import differences_within
from benchctl.analysis.notices import merged
from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind
from benchctl.common.records import Run, value_text
from benchctl.common.workload import Format
from benchctl.formats.files import read_file
from benchctl.formats.folders import stored_file
from benchctl.storage.folder import HISTORY, JOURNAL, MANIFEST, SWEEP_MANIFEST

_MUST_AGREE = {"tool": "tool", "git_commit": "commit", "cpu": "CPU", "python": "Python"}
# These warnings are about a single process, so they no longer apply once several files are read together.
_SINGLE_PROCESS_KINDS = (Kind.ONLY_SUMMARY, Kind.ONE_PROCESS)


def repeat_files(folder: Path) -> list[Path]:
    """Returns the files to read as repeats. There are none in benchctl's folders, or in a folder of those."""
    marks = (JOURNAL, MANIFEST, SWEEP_MANIFEST, HISTORY)
    if any(stored_file(folder, mark) for mark in marks) or any(folder.glob(f"*/{JOURNAL}*")):
        return []
    if (folder / "benchmarks.json").exists() and (machine := next(folder.glob("*/machine.json"), None)):
        example = min(repeat_files(machine.parent), default=machine.with_name("COMMIT.json"))
        raise UsageError(f"{folder} holds all of asv's results; name those of one commit, such as {example}")
    files = [path for pattern in ("*.json", "*.json.gz") for path in folder.glob(pattern)]
    # Go's results are text. Beside JSON files, a text file is more likely to be someone's notes.
    files = files or [path for pattern in ("*.txt", "*.txt.gz") for path in folder.glob(pattern)]
    # asv keeps machine.json beside its results, and macOS leaves ._ files on foreign disks.
    return sorted(path for path in files if path.name != "machine.json" and not path.name.startswith("."))


def read_repeats(files: Sequence[Path], formats: Sequence[Format]) -> Run:
    runs = {path: read_file(path, formats) for path in files}
    if len(runs) == 1:
        return runs[files[0]]
    _refuse_unlike(runs)
    trials = [
        replace(trial, process=f"{path.name}:{trial.process}")
        for path, run in runs.items()
        for trial in run.trials
    ]
    notices = (
        notice
        for run in runs.values()
        for notice in run.notices
        if not any(kind.matches(notice) for kind in _SINGLE_PROCESS_KINDS)
    )
    differing = differences_within([run.environment for run in runs.values()])
    mixed = [Kind.MIXED_MACHINES(folder=files[0].parent, differences=differing)] if differing else []
    return Run(
        trials=trials,
        environment=runs[files[0]].environment,
        metric=runs[files[0]].metric,
        complete=all(run.complete for run in runs.values()),
        notices=[*merged(notices), *mixed],
    )


def _refuse_unlike(runs: dict[Path, Run]) -> None:
    first_path, first = next(iter(runs.items()))
    seen: dict[object, Path] = {}
    for path, run in runs.items():
        if "tool" not in run.environment:
            raise UsageError(f"{path.parent} is not a result folder; name one file in it, such as {path}")
        for key, what in _MUST_AGREE.items():
            expected, actual = first.environment.get(key), run.environment.get(key)
            if None not in (expected, actual) and expected != actual:
                raise UsageError(
                    f"{first_path} and {path} are not repeats of one measurement: the {what} differs "
                    f"({value_text(expected)}, {value_text(actual)}); name one file"
                )
        times = tuple((trial.case, trial.seconds) for trial in run.trials if trial.seconds)
        if times and seen.setdefault(times, path) != path:
            raise UsageError(f"{path} is a copy of {seen[times]}, and would pass for one more process")
