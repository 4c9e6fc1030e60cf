"""`ab --shards`: one of Hydra's launchers measures each shard, here or elsewhere, in a folder of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from benchctl.common.errors import UsageError
from benchctl.common.observer import Observer
from benchctl.common.records import Shard
from benchctl.formats.folders import is_complete
from benchctl.formats.shards import shards_in
from benchctl.spec.catalog import Catalog
from benchctl.spec.hydra_app import hydra_app
from benchctl.spec.overrides import Override
from benchctl.sweeps import launchers
from benchctl.sweeps.watching import watched

MeasureShard = Callable[[Shard, Path], object]
"""This measures a shard into a folder, or finishes it. Launchers pickle it, so it holds plain data only."""


@dataclass
class _Task:
    measure: MeasureShard
    count: int
    out: Path
    submitter: launchers.Submitter
    observer: Observer

    def __call__(self, config: DictConfig) -> str | None:
        """Returns the shard's error, since Hydra would show only the first."""
        hydra = HydraConfig.get()
        try:
            with launchers.as_submitted(
                self.submitter, hydra.launcher._target_, hydra.job.env_set, self.observer
            ):
                self.measure(Shard(config.shard, self.count), self.out / f"shard-{config.shard}")
        except UsageError as error:
            return f"in shard {config.shard} of {self.count}: {error}"
        return None


def launch_shards(
    measure: MeasureShard,
    count: int,
    out: Path,
    settings: Sequence[Override],
    catalog: Catalog,
    observer: Observer,
) -> None:
    """Returns once all shards have ended. `settings` are the overrides for the launcher."""
    launcher = launchers.chosen_launcher(settings)
    overrides = [
        *settings,
        Override("shard", ",".join(map(str, range(1, count + 1))), "+"),
        Override.of_text("hydra.sweep.dir", str(out.absolute())),
        Override("hydra.sweep.subdir", "shard-${shard}"),
    ]
    task = _Task(measure, count, out, launchers.this_submitter(), observer)

    def counts() -> tuple[int, int]:
        return len(started := shards_in(out)), sum(map(is_complete, started))

    with (
        hydra_app(catalog) as app,
        watched(out, launcher, count, counts, observer),
        launchers.launcher_errors_explained(launcher),
        launchers.tidied(out),
    ):
        errors = list(filter(None, app.sweep(task, overrides)))
    if errors:
        raise UsageError(errors[0])
