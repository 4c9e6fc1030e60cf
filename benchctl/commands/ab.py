"""`ab`: measures sides in turns, and gives a verdict on each case."""

from pathlib import Path

from benchctl.commands.compare import Compared, compare_folder
from benchctl.common.observer import Observer
from benchctl.engine.experiment import measure
from benchctl.sides.opening import opened_sides
from benchctl.spec.catalog import Catalog
from benchctl.spec.compose import ab_spec
from benchctl.spec.options import ExperimentOptions
from benchctl.storage.folder import refuse_unusable


def ab(options: ExperimentOptions, catalog: Catalog, observer: Observer) -> tuple[Path, Compared]:
    """Returns the result folder, and the verdicts."""
    # The options become one checked value, which has each side's target, suite, keys and revision.
    spec = ab_spec(options, catalog, observer)
    refuse_unusable(spec.out)

    # Each side gets its code: a revision is checked out and built, and is removed again afterwards.
    with opened_sides(spec, catalog, observer) as sides:
        # Workers time each case until its verdict is known, and the trials are stored with the spec.
        folder = measure(spec, sides, observer)

    # The verdicts come from the folder alone, so `compare FOLDER` gives the same ones later.
    gate = {"fail_on_regression": spec.criteria.fail_on_regression, "strict": spec.criteria.strict}
    return folder, compare_folder(folder, gate, catalog, observer)
