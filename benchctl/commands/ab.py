"""`ab`: measures sides in turns, and gives a verdict on each case."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from benchctl.commands.compare import Compared, compare_folder
from benchctl.common.errors import UsageError
from benchctl.common.observer import Observer
from benchctl.common.records import Shard
from benchctl.engine.experiment import Progress, measure
from benchctl.engine.sides import opened_sides
from benchctl.sides import git
from benchctl.spec.catalog import Catalog
from benchctl.spec.compose import ab_spec
from benchctl.spec.experiment import ExperimentSpec
from benchctl.spec.options import ExperimentOptions, SideFlags
from benchctl.spec.targets import PathsTarget
from benchctl.storage.folder import refuse_unusable
from benchctl.storage.writer import shards_folder


def ab(
    options: ExperimentOptions, catalog: Catalog, observer: Observer, progress: Progress | None = None
) -> tuple[Path, Compared]:
    """Returns the result folder, and the verdicts."""
    # The options become one checked value, which has each side's target, suite, keys and revision.
    options = _with_default_sides(options)
    spec = ab_spec(options, catalog, observer)
    refuse_unusable(spec.out, may_hold_results=spec.may_resume)

    if options.shards:
        folder = _measure_in_shards(options, spec, catalog, observer, progress or Progress())
    else:
        folder = _measure(spec, catalog, observer, progress)

    # The verdicts come from the folder alone, so `compare FOLDER` gives the same ones later.
    gate = {"fail_on_regression": spec.criteria.fail_on_regression, "strict": spec.criteria.strict}
    return folder, compare_folder(folder, gate, catalog, observer, is_one_shard=bool(spec.shard))


def _measure(spec: ExperimentSpec, catalog: Catalog, observer: Observer, progress: Progress | None) -> Path:
    # Each side gets its code: a revision is checked out and built, and is removed again afterwards.
    with opened_sides(spec, catalog, observer) as sides:
        # Workers time each case until its verdict is known, and the trials are stored with the spec.
        return measure(spec, sides, observer, progress)


def _measure_in_shards(
    options: ExperimentOptions, spec: ExperimentSpec, catalog: Catalog, observer: Observer, progress: Progress
) -> Path:
    from benchctl.sweeps import launchers, shards

    assert options.shards
    launchers.require_extra(launcher := launchers.chosen_launcher(options.launcher))
    launchers.require_scheduler(launcher)
    with shards_folder(spec.out, spec.may_resume, spec.secrets.hide(list(spec.arguments))) as folder:
        progress.folder = folder
        task = partial(_measure_shard, options, catalog, observer)
        shards.launch_shards(task, options.shards, folder, options.launcher, catalog, observer)
    return folder


def _measure_shard(
    options: ExperimentOptions, catalog: Catalog, observer: Observer, shard: Shard, out: Path
) -> None:
    """A job composes its own spec, which may read secrets. It always resumes, as it may be run again."""
    spec = ab_spec(replace(options, shard=shard), catalog, observer)
    _measure(replace(spec, out=out, may_resume=True), catalog, observer, None)


def _with_default_sides(options: ExperimentOptions) -> ExperimentOptions:
    """Benchmark files that get no sides answer whether this branch has made anything slower."""
    has_files = any(isinstance(operand, PathsTarget) for operand in options.operands)
    has_sides = options.sides or not options.a == options.b == SideFlags()
    if has_sides or not has_files or not (options.base or git.is_in_repository()):
        return options
    if not (base := options.base or git.default_branch(git.working_tree())):
        raise UsageError(
            "git knows no default branch here; name the baseline, as in --a-rev BRANCH..., "
            "or set base in [tool.benchctl]"
        )
    return replace(options, a=SideFlags(revision=git.merge_base_with(base)))
