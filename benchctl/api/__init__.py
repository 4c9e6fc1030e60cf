"""The Python library. It never prints and never exits; docs/python.md is its manual."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from benchctl.api.keywords import Call, criteria_of, varied
from benchctl.api.results import Result, Verdicts
from benchctl.commands import compare as comparing
from benchctl.commands.show import show
from benchctl.common.errors import UsageError
from benchctl.common.records import Trial
from benchctl.formats.folders import read_folder, side_folders
from benchctl.formats.reading import read_result
from benchctl.sides.snapshots import Making
from benchctl.spec.catalog import find_catalog
from benchctl.spec.overrides import Override
from benchctl.spec.settings import seconds

_Target = str | Callable[..., object]
_Source = Literal["tree", "revision"] | None
_Place = str | os.PathLike[str]
_ROW_FIELDS = (
    *("round", "process", "status", "reason", "started_s"),
    *("seconds", "statistic", "timer", "cache", "first_call_seconds"),
)


def run(
    target: _Target | None = None,
    /,
    *,
    out: _Place | None = None,
    rev: str | None = None,
    build: str | None = None,
    benchmarks_from: _Source = None,
    multirun: bool = False,
    config_dir: _Place | None = None,
    metric: str | None = None,
    baseline: str | None = None,
    **keys: Any,
) -> Result:
    """Measure a function, a workload class, or a target as it is typed. `keys`: `grid`, and run keys."""
    from benchctl.commands import run as running  # Hydra is slow to load, and reading needs none of it.
    from benchctl.spec.hydra_app import hydra_app

    with _calling(config_dir) as call, _folder(out) as folder:
        words = [*call.words([target] if target is not None else [], keys), folder]
        words += running.revision_keys(rev, build, benchmarks_from)
        typed, is_resumed = running.understood(words, multirun, call)
        with hydra_app(call.catalog) as app:
            result = read_folder(running.run(app, typed, is_resumed, call)).in_memory()
        running.refuse_fruitless(result)
        return Result(show(result, call.catalog, call, metric, baseline), str(out or "the result"))


def ab(
    *targets: _Target,
    a: _Target | Mapping[str, Any] | None = None,
    b: _Target | Mapping[str, Any] | None = None,
    a_rev: str | None = None,
    b_rev: str | None = None,
    a_python: _Place | None = None,
    b_python: _Place | None = None,
    a_env: Mapping[str, str] | None = None,
    b_env: Mapping[str, str] | None = None,
    a_with: str | Sequence[str] = (),
    b_with: str | Sequence[str] = (),
    build: str | None = None,
    benchmarks_from: _Source = None,
    sides: Mapping[str, Sequence[Any]] | None = None,
    budget: float | str | None = None,
    profile: bool = False,
    max_time: float | str | None = None,
    out: _Place | None = None,
    **keys: Any,
) -> Verdicts:
    """Measure sides in turns. `a` and `b` hold what is one side's alone: a target, or a dict of keys."""
    from benchctl.commands import ab as versus
    from benchctl.spec.hydra_app import hydra_app

    with _calling(keys.get("config_dir")) as call, _folder(out) as folder:
        criteria = criteria_of(
            {f.name: keys.pop(f.name) for f in fields(comparing.Criteria) if f.name in keys}
        )
        given = {"budget": budget, "max_time": max_time}
        timing = versus.Timing(*(None if time is None else seconds(key, time) for key, time in given.items()))
        typed = [
            versus.TypedSide(
                name,
                call.own_words(own),
                revision,
                os.fspath(python) if python else None,
                {variable: str(value) for variable, value in (variables or {}).items()},
                [requirements] if isinstance(requirements, str) else list(requirements),
            )
            for name, own, revision, python, variables, requirements in (
                ("A", a, a_rev, a_python, a_env, a_with),
                ("B", b, b_rev, b_python, b_env, b_with),
            )
        ]
        words = [*call.words(targets, keys), folder]
        shared, typed = versus.dealt(words, typed, varied(sides) if sides else ())
        with hydra_app(call.catalog) as app:
            measured = versus.ab(
                app, shared, typed, timing, Making(build, benchmarks_from), criteria, call, profile
            )
        runs = [read_folder(side).in_memory() for side in side_folders(measured.folder)]
        found = comparing.compare(runs, measured.labels, criteria, measured.notices)
        return Verdicts(replace(found, settling=None))


def compare(a: Result | _Place, b: Result | _Place | None = None, /, **flags: Any) -> Verdicts:
    """A verdict on each case of two results, or of the sides in a folder that `ab` wrote."""
    with _calling(flags.get("config_dir")):
        criteria = criteria_of(flags)
        if b is None and isinstance(a, Result):
            raise UsageError("compare needs a second result")
        given = [a, b] if b is not None else comparing.sides_in(Path(str(a)).expanduser())
        results = [s if isinstance(s, Result) else load(s, config_dir=criteria.config_dir) for s in given]
        return Verdicts(comparing.compare([r._run for r in results], [r._name for r in results], criteria))


def load(
    path: _Place, *, metric: str | None = None, baseline: str | None = None, config_dir: _Place | None = None
) -> Result:
    """Whatever `benchctl show` reads."""
    with _calling(config_dir) as call:
        result = read_result(Path(path).expanduser(), call.catalog.formats(call))
        return Result(show(result, call.catalog, call, metric, baseline), os.fspath(path))


def load_rows(path: _Place) -> list[dict[str, Any]]:
    """A flat dict for each trial of whatever `benchctl show` reads: `pandas.DataFrame(load_rows(path))`.

    Raises ValueError, naming the cause, if the result cannot be read. What there is to know about
    it, such as a cut-off end, is issued as a UserWarning.
    """
    with _calling(None) as call:
        result = read_result(Path(path).expanduser(), call.catalog.formats(call))
    for notice in result.notices:
        warnings.warn(notice.message, stacklevel=2)
    identities = {
        case: {"name": case.name, "suite": case.suite, **{f"params.{k}": v for k, v in case.params.items()}}
        for case in result.by_case()
    }
    return [identities[trial.case] | _measurements(trial) for trial in result.trials]


def _measurements(trial: Trial) -> dict[str, Any]:
    return {
        **{name: getattr(trial, name) for name in _ROW_FIELDS},
        "peak_extra_bytes": trial.peak.peak_extra_bytes if trial.peak else None,
        "samples": list(trial.samples),
        **{f"metrics.{name}": value for name, value in trial.metrics.items()},
    }


@contextmanager
def _calling(config_dir: _Place | None) -> Iterator[Call]:
    try:
        yield Call(find_catalog(os.fspath(config_dir) if config_dir else None))
    except UsageError as error:
        raise ValueError(str(error)) from None


@contextmanager
def _folder(out: _Place | None) -> Iterator[Override]:
    with TemporaryDirectory(prefix="benchctl-") as scratch:
        yield Override("out", f"'{Path(out).expanduser() if out else Path(scratch, 'result')}'")
