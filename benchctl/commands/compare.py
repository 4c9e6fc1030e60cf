"""`compare`: a verdict on each case of two results, or of the sides in a folder of `ab`'s."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchctl.analysis import comparison
from benchctl.analysis.gate import gate_failures, has_no_answer, is_gated
from benchctl.analysis.hints import longer_ab_arguments, new_ab_arguments
from benchctl.analysis.pairing import renamed
from benchctl.analysis.ranking import ranked
from benchctl.common import shell
from benchctl.common.errors import UsageError
from benchctl.common.notices import Notice
from benchctl.common.observer import Observer
from benchctl.common.records import Run
from benchctl.formats.folders import read_folder, side_folders
from benchctl.formats.reading import read_result
from benchctl.formats.shards import read_shards
from benchctl.spec.catalog import Catalog
from benchctl.spec.criteria import Criteria
from benchctl.spec.experiment import side_names
from benchctl.spec.stored import decode_spec
from benchctl.spec.targets import closing_arguments
from benchctl.views.comparison import comparison_json, comparison_table
from benchctl.views.folding import folded
from benchctl.views.table import Table

NOTHING_COMPARED = "no case could be compared"
_NOTHING_JUDGED = (
    "no case could be judged, since none has an interval; the gate needs several processes a side"
)


@dataclass(frozen=True)
class Compared:
    comparison: comparison.Comparison
    names: Sequence[str]
    settling: str | None
    """This command would settle the unclear cases."""
    gate_failures: Sequence[str]
    no_answer: str | None = None
    """This says why the comparison answers nothing, if that is so. It is then an error."""
    is_gated: bool = False
    has_failure_in_b: bool = False
    shows_failures: bool = True
    """The table leaves failures out where they were printed as they happened."""

    @property
    def notices(self) -> Sequence[Notice]:
        return self.comparison.notices

    def document(self) -> dict[str, Any]:
        return comparison_json(self.comparison, self.settling)

    def tables(self) -> list[Table]:
        return [folded(self.whole_table(), self.comparison)]

    def whole_table(self) -> Table:
        return comparison_table(self.comparison, self.names[0], self.names[1], self.shows_failures)


def compare_folder(
    folder: Path, flags: Mapping[str, Any], catalog: Catalog, observer: Observer, is_one_shard: bool = False
) -> Compared:
    """Judges by the criteria that `ab` stored, as changed by `flags`. A gate must be asked for again."""
    paths = side_folders(folder)
    runs = list(map(read_folder, paths)) if is_one_shard else read_shards(folder)
    if not (runs or paths):
        raise UsageError(
            f"name a second result to compare {folder} with; only a folder of ab's has both sides"
        )
    runs = runs or read_sides(paths, catalog, observer)
    stored = decode_spec(runs[0].experiment, runs[0].overrides).criteria
    criteria = replace(stored, fail_on_regression=False, strict=False).with_flags(flags)
    names = [run.label or str(folder / name.lower()) for run, name in zip(runs, side_names(), strict=False)]
    return compare(runs, names, criteria, catalog.arguments())


def compare(
    runs: Sequence[Run], names: Sequence[str], criteria: Criteria, config_flags: Sequence[str] = ()
) -> Compared:
    """Compares each later run with the first."""
    a, *later = runs
    criteria_used = replace(
        criteria, metric=criteria.metric or next((r.metric for r in runs if r.metric), None)
    )
    # A shard's cases share one chance of a false alarm with those of all the other shards.
    shards = max(a.shard.case_count / max(len(a.cases), 1), 1) if a.shard else 1
    by_side = {
        b.label or name: comparison.compare(
            renamed(a, criteria.rename), b, criteria_used, len(later) * shards
        )
        for name, b in zip(names[1:], later, strict=True)
    }
    if len(later) == 1:
        (result,) = by_side.values()
    else:
        result, names = ranked(a.label or names[0], by_side), [a.label or names[0], "each other side"]
    arguments = longer_ab_arguments(a, result)
    if not arguments and (arguments := new_ab_arguments(a, later[0], result)):
        arguments += [*config_flags, *criteria.arguments()]
    if arguments:
        arguments += closing_arguments(decode_spec(a.experiment, a.overrides).side.named_target)
    # A shard may have no case that ran on both sides. Its gate passes only if it has no case at all.
    is_excused = a.shard and not (is_gated(criteria) and any(run.cases for run in runs))
    lacking = NOTHING_COMPARED if result.is_empty else _NOTHING_JUDGED
    return Compared(
        comparison=result,
        names=names,
        settling=shell.join(["benchctl", "ab", *arguments]) if arguments else None,
        gate_failures=gate_failures(result, criteria),
        no_answer=lacking if has_no_answer(result, criteria) and not is_excused else None,
        is_gated=is_gated(criteria),
        has_failure_in_b=any(trial.status == "failed" for run in later for trial in run.trials),
    )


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
