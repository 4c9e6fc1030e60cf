"""Warns where the sides differ in less than the user may think, or in more."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchctl.analysis.environment_diff import listed
from benchctl.common.notices import Kind, Notice
from benchctl.sides import git
from benchctl.sides.side import Side
from benchctl.spec.compiled import benchmark_sources
from benchctl.spec.definitions import definition_of
from benchctl.spec.experiment import SideSpec
from benchctl.spec.targets import CallableTarget, CompiledTarget


def notices_on_differences(sides: Sequence[Side]) -> Iterator[Notice]:
    first, *later = sides
    if len(later) == 1:
        yield from _sameness(first.spec, later[0].spec)
    for side in later:
        yield from _unlike_defaults(first, side)
        yield from _edited_benchmarks(first, side)


def _sameness(a: SideSpec, b: SideSpec) -> Iterator[Notice]:
    if not a.is_like(b):
        return
    if not (a.revision or b.revision):
        yield Kind.SAME_SIDES()
        return
    tree = git.working_tree()
    if not git.differ(tree, [spec.revision and git.commit_of(tree, spec.revision) for spec in (a, b)]):
        yield Kind.SAME_TREES()


def _edited_benchmarks(a: Side, b: Side) -> Iterator[Notice]:
    if isinstance(a.target, CompiledTarget) and a.target == b.target and a.env.folder and b.env.folder:
        in_a, in_b = (benchmark_sources(side.paths, Path(str(side.env.folder))) for side in (a, b))
        if edited := [name for name, text in in_a.items() if in_b.get(name, text) != text]:
            yield Kind.COMPILED_BENCHMARKS_EDITED(files=listed(edited))


def _unlike_defaults(a: Side, b: Side) -> Iterator[Notice]:
    in_a, in_b = _defaults(a), _defaults(b)
    for name, default in in_a.items():
        if in_b.get(name, default) != default:
            yield Kind.UNLIKE_DEFAULTS(name=name, a=default, b=in_b[name])


def _defaults(side: Side) -> dict[str, str]:
    """Returns, as source text, the default of each argument that no axis sets."""
    definition = definition_of(side.target, side.file) if isinstance(side.target, CallableTarget) else None
    arguments = definition.arguments.items() if definition else ()
    return {name: text for name, text in arguments if text and side.suite.grid.get(name) is None}
