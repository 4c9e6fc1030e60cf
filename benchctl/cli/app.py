"""The Hydra application behind `run`.

It is built by hand rather than by @hydra.main, which would let a built-in config win over the user's,
and would print its own errors and exit. This is the one file that touches Hydra's internals.
"""

import copy
import json
import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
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
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from benchctl.cli.catalog import Catalog
from benchctl.cli.overrides import key_of, values_of
from benchctl.cli.shorthand import suite_name
from benchctl.errors import UsageError, unknown
from benchctl.limits import check_case_count
from benchctl.plugins import package_folder

# Not "config": many a project has a conf/config.yaml of its own, for its own Hydra application.
_PRIMARY = "benchctl_defaults"

Task = Callable[[DictConfig], Any]


class App:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        version.setbase("1.3")
        defaults = OmegaConf.load(f"{package_folder('benchctl_conf')}/config.yaml")
        ConfigStore.instance().store(_PRIMARY, defaults)
        search_path = create_config_search_path(None)
        for folder in catalog.folders:
            search_path.prepend("benchctl", f"file://{folder}", SearchPathQuery(provider="schema"))
        GlobalHydra.instance().clear()
        self._hydra = Hydra.create_main_hydra2("benchctl", search_path)

    def job_config(self, overrides: Sequence[str]) -> dict[str, Any]:
        with self._explained(overrides):
            composed = self._compose(overrides, RunMode.RUN)
            HydraConfig.instance().set_config(composed)
            task_config = copy.deepcopy(composed)
            return resolved(self._hydra.get_sanitized_cfg(task_config, "job"), overrides, self._catalog)

    def sweep_jobs(self, overrides: Sequence[str]) -> list[list[str]] | None:
        """Each job's overrides, or None if a sweeper plugin will choose them as it goes."""
        with self._explained(overrides):
            sweeper = self._compose(overrides, RunMode.MULTIRUN).hydra.sweeper
        if not sweeper._target_.endswith(".BasicSweeper"):
            return None
        configured = [f"{key}={value}" for key, value in (sweeper.params or {}).items()]
        last_of_each = {text.partition("=")[0]: text for text in (*configured, *overrides)}
        axes = []
        for key, text in last_of_each.items():
            if not (values := values_of(text)):
                raise UsageError(f"{text} needs a sweeper that can search an interval; list values instead")
            if not key.startswith("hydra.sweeper") and text != "hydra.mode=MULTIRUN":
                axes.append([f"{key}={value}" for value in values] if len(values) > 1 else [text])
        check_case_count(math.prod(map(len, axes)), "the sweep")
        return [[_single_valued(text) for text in job] for job in product(*axes)]

    def run(self, task: Task, overrides: Sequence[str]) -> Any:
        def refusal_as_value(config: DictConfig) -> Any:
            try:
                return task(config)
            except UsageError as refusal:  # Hydra would print a line of its own above ours.
                return refusal

        with self._explained(overrides):
            try:
                outcome = self._hydra.run(_PRIMARY, refusal_as_value, list(overrides)).return_value
            except ValueError:
                self._compose(overrides, RunMode.RUN)  # Says so if the fault is in an override.
                raise
        if isinstance(outcome, UsageError):
            raise outcome
        return outcome

    def sweep(self, task: Task, overrides: Sequence[str]) -> list[Any]:
        """What each job returned. A sweeper plugin need not pass that on."""
        with self._explained(overrides):
            batches = self._hydra.multirun(_PRIMARY, task, list(overrides))
        return [job.return_value for batch in batches for job in batch] if isinstance(batches, list) else []

    def print_config(self, overrides: Sequence[str], kind: str, package: str | None, resolve: bool) -> None:
        with self._explained(overrides):
            if package and OmegaConf.select(self._compose(overrides, RunMode.RUN), package) is None:
                raise UsageError(f"--package {package} names nothing in the config")
            self._hydra.show_cfg(_PRIMARY, list(overrides), kind, package, resolve)

    def print_info(self, overrides: Sequence[str], topic: str) -> None:
        with self._explained(overrides):
            self._hydra.show_info(topic, _PRIMARY, [*overrides, "hydra/hydra_logging=default"])

    def _compose(self, overrides: Sequence[str], mode: RunMode) -> DictConfig:
        try:
            return self._hydra.compose_config(_PRIMARY, list(overrides), mode)
        except ValueError as error:
            if type(error) is not ValueError:  # OmegaConf's own errors, and UnicodeError, say more.
                raise
            raise UsageError(f"an override names a key inside a list: {error}") from error

    @contextmanager
    def _explained(self, overrides: Sequence[str]) -> Iterator[None]:
        """Hydra's errors, as a line that names the mistake and the choices."""
        suites = self._catalog.suites()
        chosen = [name for text in overrides if key_of(text) == "suite" for name in values_of(text)]
        for name in chosen:
            if name.strip("'\"").removesuffix(".yaml") not in suites:
                raise self._catalog.no_such_suite(name)
        files = " or ".join(str(suites[name]) for name in chosen if name in suites) or "the config"
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", message=".*missing `_self_`")
                yield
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
            return _no_suite(self._catalog)
        config = self._compose([f"suite={name}" for name in suites[:1]], RunMode.RUN)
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
        return unknown("key", dotted_key, dict.fromkeys([*([] if parent_key else ["suite"]), *choices]))


def resolved(config: DictConfig, overrides: Sequence[str], catalog: Catalog) -> dict[str, Any]:
    """A job's config as plain values. A suite that gives no name has its file's, or else its target's."""
    if "suite" in config and not isinstance(config.suite, DictConfig):
        raise UsageError("a suite's file must be a mapping with name, _target_ and grid")
    try:
        plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise UsageError(f"cannot resolve {error.full_key}: {str(error).splitlines()[0]}") from error
    try:
        json.dumps(plain, allow_nan=False)
    except (ValueError, TypeError) as error:
        raise UsageError(f"the config has a value that strict JSON cannot store: {error}") from error
    if "suite" not in plain:
        raise _no_suite(catalog)
    names = [text.partition("=")[2] for text in overrides if key_of(text) == "suite"]
    plain["suite"].setdefault("name", names[-1] if names else suite_name(str(plain["suite"].get("_target_"))))
    return dict(plain)


def _single_valued(text: str) -> str:
    """`n=range(1,2)` is a sweep of one job, which Hydra will not compose as it stands."""
    key, equals, _ = text.partition("=")
    return f"{key}{equals}{values_of(text)[0]}"


def _no_suite(catalog: Catalog) -> UsageError:
    suites = ", ".join(catalog.suites())
    return UsageError(f"name a function, as in bench.py:fn, or a suite=NAME; choose from: {suites}")


def _first_lines(error: Exception) -> str:
    cause = f": {str(error.__cause__).splitlines()[0]}" if str(error.__cause__ or "") else ""
    return " ".join(str(error).splitlines()[:2]) + cause
