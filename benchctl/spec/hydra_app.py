"""The Hydra application behind `run`.

It is built by hand rather than by @hydra.main, which would let a built-in config win over the user's,
and would print its own errors and exit. This is the one file that touches Hydra's internals.
"""

import copy
import json
import math
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import yaml
from hydra import version
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from benchctl.common.errors import UsageError, unknown
from benchctl.common.limits import check_case_count
from benchctl.spec.catalog import Catalog
from benchctl.spec.grammar import MULTIRUN, values_of
from benchctl.spec.keys import hydra_defaults
from benchctl.spec.overrides import Override, parsed
from benchctl.spec.plugins import package_folder

# The name is not "config", because many a project has a conf/config.yaml for a Hydra application of its own.
_PRIMARY = "benchctl_defaults"
_STATE_OF_AN_APP = (GlobalHydra, HydraConfig, JobRuntime, version.VersionBase)

Task = Callable[[DictConfig], Any]
Overrides = Sequence[Override]


@dataclass(frozen=True)
class JobConfig:
    values: dict[str, Any]
    """The values are resolved, and are plain JSON."""
    variables: tuple[str, ...] = ()
    """The config has read these from the environment."""


@contextmanager
def hydra_app(catalog: Catalog) -> Iterator["App"]:
    """Hydra keeps one application for each process, and the caller's own is put back afterwards."""
    callers = {kind: Singleton._instances.pop(kind, None) for kind in _STATE_OF_AN_APP}
    configs = ConfigStore.instance().repo
    is_within_a_job = f"{_PRIMARY}.yaml" in configs
    try:
        yield App(catalog)
    finally:
        if not is_within_a_job:
            configs.pop(f"{_PRIMARY}.yaml", None)
        for kind, instance in callers.items():
            Singleton._instances.pop(kind, None)
            Singleton._instances.update({kind: instance} if instance else {})


class App:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        version.setbase("1.3")
        hydra_settings = OmegaConf.load(f"{package_folder('benchctl_conf')}/config.yaml")
        ConfigStore.instance().store(_PRIMARY, OmegaConf.merge(hydra_settings, hydra_defaults()))
        search_path = create_config_search_path(None)
        for folder in catalog.folders:
            search_path.prepend("benchctl", f"file://{folder}", SearchPathQuery(provider="schema"))
        self._hydra = Hydra.create_main_hydra2("benchctl", search_path)

    def job_config(self, overrides: Overrides) -> JobConfig:
        with self._explained(overrides):
            composed = self._compose(overrides, RunMode.RUN)
            HydraConfig.instance().set_config(composed)
            task_config = copy.deepcopy(composed)
            return resolved(self._hydra.get_sanitized_cfg(task_config, "job"))

    def unambiguous_axes(self, suite: str) -> set[str]:
        """Returns the axes of a suite's grid whose names are no other key of its config."""
        try:
            with self._explained(overrides := [Override("suite", suite)]):
                config = self._compose(overrides, RunMode.RUN)
                grid = OmegaConf.select(config, "suite.grid")
        except UsageError:  # The suite may need the other overrides. If not, its job reports the fault.
            return set()
        return set(map(str, grid)) - set(map(str, config)) if isinstance(grid, DictConfig) else set()

    def sweep_jobs(self, overrides: Overrides) -> list[list[Override]] | None:
        """Returns each job's overrides, or None if a sweeper plugin will choose them as it goes."""
        with self._explained(overrides):
            sweeper = self._compose(overrides, RunMode.MULTIRUN).hydra.sweeper
        if not sweeper._target_.endswith(".BasicSweeper"):
            return None
        configured = parsed(f"{key}={value}" for key, value in (sweeper.params or {}).items())
        axes = []
        for override in {(o.prefix, o.key): o for o in (*configured, *overrides)}.values():
            if not (values := values_of(override)):
                raise UsageError(
                    f"{override} needs a sweeper that can search an interval; list values instead"
                )
            if not override.key.startswith("hydra.sweeper") and override != MULTIRUN:
                axes.append([replace(override, value=override.value and value) for value in values])
        check_case_count(math.prod(map(len, axes)), "the sweep")
        return list(map(list, product(*axes)))

    def run(self, task: Task, overrides: Overrides) -> Any:
        def refusal_as_value(config: DictConfig) -> Any:
            try:
                return task(config)
            except UsageError as refusal:  # Hydra would print a line of its own above ours.
                return refusal

        with self._explained(overrides) as arguments:
            try:
                outcome = self._hydra.run(_PRIMARY, refusal_as_value, arguments).return_value
            except ValueError:
                self._compose(overrides, RunMode.RUN)  # This raises if an override is at fault.
                raise
        if isinstance(outcome, UsageError):
            raise outcome
        return outcome

    def sweep(self, task: Task, overrides: Overrides) -> list[Any]:
        """Returns what each job returned. A sweeper plugin need not pass that on."""
        # Ray and submitit print their news to standard output, which is for the results alone.
        with self._explained(overrides) as arguments, redirect_stdout(sys.stderr):
            batches = self._hydra.multirun(_PRIMARY, task, arguments)
        return [job.return_value for batch in batches for job in batch] if isinstance(batches, list) else []

    def print_config(self, overrides: Overrides, kind: str, package: str | None, resolve: bool) -> None:
        with self._explained(overrides) as arguments:
            if package and OmegaConf.select(self._compose(overrides, RunMode.RUN), package) is None:
                raise UsageError(f"--package {package} names nothing in the config")
            self._hydra.show_cfg(_PRIMARY, arguments, kind, package, resolve)

    def print_info(self, overrides: Overrides, topic: str) -> None:
        with self._explained(overrides) as arguments:
            self._hydra.show_info(topic, _PRIMARY, [*arguments, "hydra/hydra_logging=default"])

    def _compose(self, overrides: Overrides, mode: RunMode) -> DictConfig:
        try:
            return self._hydra.compose_config(_PRIMARY, list(map(str, overrides)), mode)
        except ValueError as error:
            if type(error) is not ValueError:  # OmegaConf's own errors, and UnicodeError, say more.
                raise
            raise UsageError(f"an override names a key inside a list: {error}") from error

    @contextmanager
    def _explained(self, overrides: Overrides) -> Iterator[list[str]]:
        """Turns Hydra's errors into a line that names the mistake and the choices."""
        suites = self.catalog.suites()
        chosen = [name for override in overrides if override.key == "suite" for name in values_of(override)]
        for name in chosen:
            if name.strip("'\"").removesuffix(".yaml") not in suites:
                raise self.catalog.no_such_suite(name)
        files = " or ".join(str(suites[name]) for name in chosen if name in suites) or "the config"
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", message=".*missing `_self_`")
                yield list(map(str, overrides))
        except MissingConfigException as error:
            group, _, name = (error.missing_cfg_file or "").rpartition("/")
            raise unknown(group or "config", name, error.options or ()) from error
        except (yaml.YAMLError, UnicodeError) as error:
            raise UsageError(f"{files} is not valid UTF-8 YAML: {' '.join(str(error).split())}") from error
        except (HydraException, OmegaConfBaseException) as error:
            if mistyped := re.match(r"Could not override '([^']+)'", str(error)):
                raise self._unknown_key(mistyped[1], chosen) from error
            raise UsageError(_first_lines(error)) from error

    def _unknown_key(self, dotted_key: str, suites: Sequence[str]) -> UsageError:
        if dotted_key.startswith("suite.") and not suites:
            return self.catalog.no_suite_named()
        config = self._compose([Override("suite", name) for name in suites[:1]], RunMode.RUN)
        parent_key, _, name = dotted_key.replace("/", ".").rpartition(".")
        if parent_key.startswith("hydra") and "/" in dotted_key:
            return unknown("config group", dotted_key, ["hydra/launcher", "hydra/sweeper"])
        if parent_key == "suite.grid":
            return unknown("axis", name, OmegaConf.select(config, parent_key) or ())
        while not isinstance(parent := OmegaConf.select(config, parent_key), DictConfig):
            parent_key = parent_key.rpartition(".")[0]
        if name in (OmegaConf.select(config, "suite.grid") or ()):
            return UsageError(f"unknown key {dotted_key!r}; the axis is suite.grid.{name}")
        choices = (f"{parent_key}.{key!s}".lstrip(".") for key in parent if key != "hydra")
        short = [] if parent_key else ["suite", *(OmegaConf.select(config, "suite.grid") or ())]
        return unknown("key", dotted_key, dict.fromkeys([*short, *choices]))


def job_overrides() -> tuple[Override, ...]:
    """Returns those of the job that Hydra is running, with interpolations left as they were typed."""
    typed: Any = OmegaConf.to_container(HydraConfig.get().overrides.task, resolve=False)
    return tuple(override for override in parsed(typed) if override.key != "out")


def resolved(config: DictConfig) -> JobConfig:
    if "suite" in config and not isinstance(config.suite, DictConfig):
        raise UsageError("a suite's file must be a mapping with name, _target_ and grid")
    try:
        plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise UsageError(f"cannot resolve {error.full_key}: {str(error).splitlines()[0]}") from error
    try:
        # The round trip gives the values as they will be stored, with text for every key.
        plain = json.loads(json.dumps(plain, allow_nan=False))
    except (ValueError, TypeError) as error:
        raise UsageError(f"the config has a value that strict JSON cannot store: {error}") from error
    variables = re.findall(r"oc\.env:\W*(\w+)", str(OmegaConf.to_container(config, resolve=False)))
    return JobConfig(dict(plain), tuple(dict.fromkeys(variables)))


def _first_lines(error: Exception) -> str:
    cause = f": {str(error.__cause__).splitlines()[0]}" if str(error.__cause__ or "") else ""
    return " ".join(str(error).splitlines()[:2]) + cause
