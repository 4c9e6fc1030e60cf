"""The Python library. It never prints and never exits; docs/guides/python.md is its manual."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from benchctl.api.keywords import experiment_options
from benchctl.api.observer import LoggingObserver
from benchctl.api.results import Result, Verdicts
from benchctl.commands import compare as comparing
from benchctl.commands.show import show
from benchctl.common.errors import UsageError, unknown
from benchctl.common.records import Trial
from benchctl.formats.folders import read_folder
from benchctl.formats.reading import read_result
from benchctl.spec.catalog import Catalog, find_catalog
from benchctl.spec.criteria import CRITERIA, CRITERIA_OF_OUTPUTS, Criteria
from benchctl.spec.secrets import Secrets

_OBSERVER = LoggingObserver()
_NOT_FLAGS = ("targets", "out", "config_dir", "keys")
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
    inputs: _Target | None = None,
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

    flags: dict[str, Any] = {"rev": rev, "build": build, "benchmarks_from": benchmarks_from}
    flags |= {"inputs": inputs, "multirun": multirun}
    with _calling(config_dir) as catalog, _result_folder(out) as folder:
        targets = [] if target is None else [target]
        options = experiment_options(targets, {**keys, **flags, "out": folder}, list(flags))
        job = running.job_for(options, catalog, _OBSERVER)
        result = read_folder(running.run(job, catalog, _OBSERVER)).in_memory()
        running.refuse_if_nothing_ran(result)
        return Result(show(result, catalog, _OBSERVER, metric, baseline), str(out or "the result"))


def ab(
    *targets: _Target,
    a: _Target | Mapping[str, Any] | None = None,
    b: _Target | Mapping[str, Any] | None = None,
    inputs: _Target | None = None,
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
    all: bool = False,
    jobs: int | Literal["auto"] | None = None,
    profile: bool = False,
    shard: str | None = None,
    shards: int | None = None,
    max_time: float | str | None = None,
    out: _Place | None = None,
    config_dir: _Place | None = None,
    **keys: Any,
) -> Verdicts:
    """Measure sides in turns. `a` and `b` hold what is one side's alone: a target, or a dict of keys."""
    flags = {name: value for name, value in locals().items() if name not in _NOT_FLAGS}
    from benchctl.commands import ab as interleaving  # Hydra is slow to load, and reading needs none of it.

    with _calling(config_dir) as catalog, _result_folder(out) as folder:
        options = experiment_options(targets, {**keys, **flags, "out": folder}, [*flags, *CRITERIA])
        return Verdicts(interleaving.ab(options, catalog, _OBSERVER)[1])


def compare(
    a: Result | _Place, b: Result | _Place | None = None, /, *, config_dir: _Place | None = None, **flags: Any
) -> Verdicts:
    """Give a verdict on each case of two results, or of the sides in a folder that `ab` wrote."""
    with _calling(config_dir) as catalog:
        keywords = [name for name in CRITERIA if name not in CRITERIA_OF_OUTPUTS]
        for name in flags.keys() - keywords:
            raise unknown("keyword", name, keywords)
        if b is None:
            if isinstance(a, Result):
                raise UsageError("compare needs a second result")
            return Verdicts(comparing.compare_folder(Path(a).expanduser(), flags, catalog, _OBSERVER))
        results = [side if isinstance(side, Result) else load(side, config_dir=config_dir) for side in (a, b)]
        runs, names = [result._run for result in results], [result._name for result in results]
        return Verdicts(comparing.compare(runs, names, Criteria().with_flags(flags), catalog.arguments()))


def load(
    path: _Place, *, metric: str | None = None, baseline: str | None = None, config_dir: _Place | None = None
) -> Result:
    """Read whatever `benchctl show` reads."""
    with _calling(config_dir) as catalog:
        result = read_result(Path(path).expanduser(), catalog.formats(_OBSERVER))
        return Result(show(result, catalog, _OBSERVER, metric, baseline), os.fspath(path))


def load_rows(path: _Place) -> list[dict[str, Any]]:
    """Return a flat dict for each trial of what `benchctl show` reads: `pandas.DataFrame(load_rows(path))`.

    Raises ValueError, naming the cause, if the result cannot be read. What there is to know about
    it, such as a cut-off end, is issued as a UserWarning.
    """
    with _calling(None) as catalog:
        result = read_result(Path(path).expanduser(), catalog.formats(_OBSERVER))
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
def _calling(config_dir: _Place | None) -> Iterator[Catalog]:
    """Workers get the caller's own import paths, so that they find what it has imported."""
    prefixes = tuple(os.path.join(prefix, "") for prefix in (sys.prefix, sys.base_prefix))
    paths = [path for path in map(os.path.abspath, sys.path) if not path.startswith(prefixes)]
    try:
        yield replace(find_catalog(os.fspath(config_dir) if config_dir else None), callers_paths=paths)
    except UsageError as error:
        raise ValueError(Secrets().scrub(str(error))) from None


@contextmanager
def _result_folder(out: _Place | None) -> Iterator[Path]:
    with TemporaryDirectory(prefix="benchctl-") as scratch:
        yield Path(out).expanduser() if out else Path(scratch, "result")
