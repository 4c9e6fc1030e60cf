"""`compare`: a verdict on each case of two results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from benchctl.analysis import comparison
from benchctl.analysis.hints import settling_arguments
from benchctl.analysis.pairing import renamed
from benchctl.analysis.ranking import ranked
from benchctl.common import shell
from benchctl.common.errors import UsageError
from benchctl.common.notices import Notice
from benchctl.common.observer import Observer
from benchctl.common.records import Metric, Run
from benchctl.formats.folders import side_folders
from benchctl.formats.reading import read_result
from benchctl.spec.catalog import Catalog
from benchctl.storage.folder import side_names
from benchctl.views.comparison import comparison_json, comparison_table
from benchctl.views.table import Table

NOTHING_COMPARED = "no case could be compared"


@dataclass(frozen=True, kw_only=True)
class Criteria:
    """The flags that `compare` and `ab` share."""

    metric: str | None = None
    threshold: float = comparison.DEFAULT_THRESHOLD
    memory_threshold: float | None = None
    fail_on_regression: bool = False
    strict: bool = False
    better: Literal["lower", "higher"] | None = None
    check_outputs: bool = False
    ignore: Sequence[str] = ()
    rename: Sequence[Sequence[str]] = ()
    config_dir: str | None = None

    def named_metric(self) -> Metric:
        metric = Metric.named(self.metric or "seconds")
        return replace(metric, better=self.better or metric.better)

    def carried_flags(self) -> list[str]:
        threshold = f"{100 * self.threshold:g}%" if self.threshold != comparison.DEFAULT_THRESHOLD else None
        given = [("--config-dir", self.config_dir), ("--metric", self.metric), ("--threshold", threshold)]
        given += [("--better", self.better), *(("--ignore", axis) for axis in self.ignore)]
        return [word for flag, value in given if value for word in (flag, value)]


@dataclass(frozen=True)
class Compared:
    comparison: comparison.Comparison
    names: Sequence[str]
    settling: str | None
    """The command that would settle the unclear cases."""
    gate_failures: Sequence[str]
    says_failures: bool = True
    """Not where they were printed as they happened."""

    @property
    def notices(self) -> Sequence[Notice]:
        return self.comparison.notices

    def document(self) -> dict[str, Any]:
        return comparison_json(self.comparison, self.settling)

    def tables(self) -> list[Table]:
        return [comparison_table(self.comparison, self.names[0], self.names[1], self.says_failures)]


def compare(
    runs: Sequence[Run], names: Sequence[str], criteria: Criteria, notices: Sequence[Notice] = ()
) -> Compared:
    """Each later run with the first."""
    a, *later = runs
    metric = criteria.metric or next((run.metric for run in runs if run.metric), "seconds")
    each = {
        b.label or name: comparison.compare(
            renamed(a, criteria.rename),
            b,
            metric,
            criteria.threshold,
            criteria.ignore,
            criteria.memory_threshold,
            criteria.better,
            criteria.check_outputs,
            len(later),
        )
        for name, b in zip(names[1:], later, strict=True)
        if len(later) == 1 or any(trial.status != "skipped" for trial in b.trials)
    }
    if not each:
        raise UsageError(NOTHING_COMPARED)
    found = next(iter(each.values())) if len(later) == 1 else ranked(a.label or names[0], each)
    names = names if len(later) == 1 else [a.label or names[0], "each other side"]
    is_gated = criteria.fail_on_regression or criteria.strict
    failures = comparison.gate_failures(found, criteria.strict) if is_gated else []
    failures += comparison.memory_gate_failures(found, criteria.strict)
    arguments = settling_arguments(a, later[0], found)
    settling = shell.join(["benchctl", "ab", *arguments, *criteria.carried_flags()]) if arguments else None
    return Compared(replace(found, notices=[*notices, *found.notices]), names, settling, failures)


def sides_in(folder: Path) -> list[Path]:
    if not (sides := side_folders(folder)):
        raise UsageError(
            f"name a second result to compare {folder} with; only a folder of ab's has both sides"
        )
    return sides


def read_sides(paths: Sequence[Path], catalog: Catalog, observer: Observer) -> list[Run]:
    """If one side cannot be read, the error still says what the other holds."""
    runs: list[Run] = []
    lines: list[str] = []
    for name, path in zip(side_names(), paths, strict=False):
        try:
            runs.append(read_result(path, catalog.formats(observer)))
        except UsageError as error:
            lines.insert(0, f"{name}: {error}")
        else:
            lines.append(f"{name}, {path}, has {runs[-1].trials[0].case.name}")
    if len(runs) < len(paths):
        raise UsageError("\n  ".join(lines))
    return runs
