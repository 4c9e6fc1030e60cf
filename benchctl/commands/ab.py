"""`ab`: measures sides in turns, and gives a verdict on each case."""

from dataclasses import replace
from pathlib import Path

from benchctl.commands.compare import Compared, compare_folder
from benchctl.common.errors import UsageError
from benchctl.common.observer import Observer
from benchctl.engine.experiment import measure
from benchctl.engine.sides import opened_sides
from benchctl.sides import git
from benchctl.spec.catalog import Catalog
from benchctl.spec.compose import ab_spec
from benchctl.spec.options import ExperimentOptions, SideFlags
from benchctl.spec.targets import PathsTarget
from benchctl.storage.folder import refuse_unusable


def ab(options: ExperimentOptions, catalog: Catalog, observer: Observer) -> tuple[Path, Compared]:
    """Returns the result folder, and the verdicts."""
    # The options become one checked value, which has each side's target, suite, keys and revision.
    spec = ab_spec(_with_default_sides(options), catalog, observer)
    refuse_unusable(spec.out)

    # Each side gets its code: a revision is checked out and built, and is removed again afterwards.
    with opened_sides(spec, catalog, observer) as sides:
        # Workers time each case until its verdict is known, and the trials are stored with the spec.
        folder = measure(spec, sides, observer)

    # The verdicts come from the folder alone, so `compare FOLDER` gives the same ones later.
    gate = {"fail_on_regression": spec.criteria.fail_on_regression, "strict": spec.criteria.strict}
    return folder, compare_folder(folder, gate, catalog, observer)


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
