"""Makes the sides of an experiment ready to run."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from benchctl.common.errors import UsageError
from benchctl.common.observer import Observer
from benchctl.sides import git
from benchctl.sides.cache import scratch_folder
from benchctl.sides.crates import built_apart, crates_of
from benchctl.sides.dependencies import DependencyInstaller
from benchctl.sides.differences import notices_on_differences
from benchctl.sides.environments import create_environment
from benchctl.sides.preparation import Engine, Preparation
from benchctl.sides.revisions import sides_at_revisions
from benchctl.sides.side import Side, side_in_place
from benchctl.spec.catalog import Catalog
from benchctl.spec.experiment import ExperimentSpec


@contextmanager
def open_sides(
    spec: ExperimentSpec,
    catalog: Catalog,
    engine: Engine,
    observer: Observer,
    on_failure: Callable[[Side, str], None] | None = None,
) -> Iterator[list[Side]]:
    """Whatever was made for the sides is removed at the end, but for what the cache keeps."""
    sides = [side_in_place(side, spec.secrets, catalog) for side in spec.sides]
    has_revisions = any(side.revision or side.build_command for side in spec.sides)
    with ExitStack() as stack:
        if has_revisions or any(side.requirements for side in spec.sides):
            tree = git.working_tree() if has_revisions else None
            preparation = Preparation(
                stack.enter_context(scratch_folder()), tree, engine, observer, on_failure
            )
            try:
                if has_revisions:
                    sides = sides_at_revisions(sides, preparation)
                else:
                    sides = [_with_packages(side, str(at), preparation) for at, side in enumerate(sides)]
            except OSError as error:
                cause = error.strerror or (error.args[0][0][-1] if isinstance(error.args[0], list) else error)
                raise UsageError(
                    f"cannot prepare the sides in {preparation.scratch.parents[1]}: {cause}; "
                    "BENCHCTL_CACHE_DIR names another folder"
                ) from error
        if (has_revisions or len(sides) > 1) and any(map(crates_of, sides)):
            scratch = stack.enter_context(scratch_folder())
            sides = [built_apart(side, scratch / str(at)) for at, side in enumerate(sides)]
        sides = list(map(_with_named_code_first, sides))
        if sides and not on_failure:
            sides[0].known_notices.extend(notices_on_differences(sides))
        yield sides


def _with_packages(side: Side, folder_name: str, preparation: Preparation) -> Side:
    """Every side gets an environment if one does, so that they all start and import in the same way."""
    installer = preparation.installer(side)
    environment = create_environment(preparation.scratch / folder_name, side.interpreter)
    dependencies = DependencyInstaller(installer, environment)
    dependencies.install(side.spec.requirements, {})
    environment.add_scripts(side.interpreter.scripts, side.interpreter)
    layer = preparation.layers.without(dependencies.installed, installer.project)
    return replace(side, env=side.env.within(environment, layer))


def _with_named_code_first(side: Side) -> Side:
    """The working directory must not hide a package or a PYTHONPATH that was named for this side."""
    has_own_path = "PYTHONPATH" in side.spec.variables
    paths = [
        *(side.env.site_paths[:1] if side.spec.requirements else ()),
        *(side.env.python_path if has_own_path else ()),
    ]
    return replace(side, env=replace(side.env, first_paths=list(map(os.path.abspath, paths))))
