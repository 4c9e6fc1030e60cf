"""Has Hydra compose each side's config, checks it, and so makes an `ExperimentSpec`."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from benchctl.common.errors import UsageError
from benchctl.common.observer import Observer
from benchctl.spec.catalog import Catalog
from benchctl.spec.checking import checked_side
from benchctl.spec.experiment import ExperimentSpec, SideOptions, SideSpec
from benchctl.spec.grammar import translate
from benchctl.spec.hydra_app import JobConfig, hydra_app
from benchctl.spec.options import ExperimentOptions
from benchctl.spec.side_options import compared_sides, lone_side
from benchctl.spec.suite_axes import short_axes
from benchctl.spec.targets import CommandTarget, CompiledTarget


@dataclass(frozen=True)
class RunOptions:
    """`run` has Hydra compose its config in the job itself, so its spec is made only there."""

    side: SideOptions
    out: Path | None
    is_sweep: bool
    is_resumed: bool = False


def run_options(side: SideOptions, is_sweep: bool) -> RunOptions:
    translated = translate(side.overrides, is_sweep)
    return RunOptions(
        replace(side, overrides=tuple(translated.for_hydra)), translated.out, translated.is_sweep
    )


def ab_spec(options: ExperimentOptions, catalog: Catalog, observer: Observer) -> ExperimentSpec:
    sides, varied_axes = compared_sides(options, short_axes(options, catalog), observer)
    spec = _composed(options, sides, catalog)
    if options.profile and any(
        isinstance(side.target, CommandTarget | CompiledTarget) for side in spec.sides
    ):
        raise UsageError("--profile looks into Python calls and GPU kernels, and not into a program")
    if (may_resume := spec.sides[0].keys.resume) and not spec.out:
        raise UsageError("resume=true needs out=FOLDER")
    part = f", shard {options.shard.index} of {options.shard.count}" if options.shard else ""
    title = f"ab {spec.title}{part}"
    return replace(
        spec, title=title, varied_axes=tuple(varied_axes), may_resume=may_resume, shard=options.shard
    )


def one_sided_spec(options: ExperimentOptions, catalog: Catalog, observer: Observer) -> ExperimentSpec:
    """`bisect` and `history` copy the one side for each commit."""
    spec = _composed(options, [lone_side(options, short_axes(options, catalog), observer)], catalog)
    if spec.sides[0].keys.resume:
        raise UsageError("resume= works only with benchctl run and benchctl ab")
    return spec


def run_spec(side: SideSpec, out: Path | None, may_resume: bool) -> ExperimentSpec:
    if side.keys.resume:  # `run` takes the key out before Hydra sees it, so this came from a file.
        raise UsageError("resume= works only as an argument of benchctl run")
    return ExperimentSpec(title=side.suite.name, sides=(side,), out=out, may_resume=may_resume)


def _composed(options: ExperimentOptions, sides: list[SideOptions], catalog: Catalog) -> ExperimentSpec:
    specs = []
    with hydra_app(catalog) as app:
        job_config = cache(app.job_config)  # Two revisions have the same overrides, and composing is slow.
        for side in sides:
            translated = translate(side.overrides, is_sweep=False)
            if translated.is_sweep:
                raise UsageError("only run makes a sweep; list an axis' values, as in n=1,2")
            side = replace(side, overrides=tuple(translated.for_hydra))
            specs.append(side_spec(side, job_config(side.overrides), catalog))
    return ExperimentSpec(
        title=specs[0].suite.name,
        sides=tuple(specs),
        out=translated.out,
        timing=options.timing,
        criteria=options.criteria,
        profile=options.profile,
        jobs=options.jobs,
        arguments=tuple(options.arguments),
    )


def side_spec(side: SideOptions, job: JobConfig, catalog: Catalog) -> SideSpec:
    return checked_side(side, job.values, catalog, job.variables)
