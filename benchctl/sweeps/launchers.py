"""What it takes for a job under one of Hydra's launchers to measure as it would have here."""

import os
import shutil
import signal
import threading
import time
import traceback
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchctl.backends.extras import require
from benchctl.common.errors import Skip, UsageError, describe
from benchctl.common.notices import Kind
from benchctl.common.observer import Observer
from benchctl.spec.overrides import LAUNCHER_KEY, Override, last_value
from benchctl.storage.environment import THREAD_VARIABLES

_EXTRAS = {
    **dict.fromkeys(("slurm", "submitit_slurm", "submitit_local"), ("slurm", "hydra_submitit_launcher")),
    **dict.fromkeys(("ray", "ray_local", "ray_cluster"), ("ray", "hydra_ray_launcher")),
}
_LIBRARIES = ("submitit", "ray", "joblib")
_LAST_SIGNAL_S = 3


def chosen_launcher(overrides: Sequence[Override]) -> str | None:
    """Returns None if the jobs run in this process."""
    return name if (name := last_value(overrides, LAUNCHER_KEY)) != "basic" else None


def require_extra(launcher: str | None) -> None:
    if launcher in _EXTRAS:
        extra, plugin = _EXTRAS[launcher]
        try:
            for module in ("hydra_plugins", f"hydra_plugins.{plugin}"):
                require(module, f"hydra/launcher={launcher}", extra)
        except Skip as missing:
            raise UsageError(str(missing)) from None


def require_scheduler(launcher: str | None) -> None:
    if launcher in ("slurm", "submitit_slurm") and not (shutil.which("sbatch") and shutil.which("srun")):
        raise UsageError(f"hydra/launcher={launcher} needs Slurm's sbatch and srun; run it on a login node")


@contextmanager
def launcher_errors_explained(launcher: str | None) -> Iterator[None]:
    """A refused submission or a cancelled job is no fault in benchctl."""
    try:
        yield
    except Exception as error:
        modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
        if not any(module.partition(".")[0] in _LIBRARIES for module in (type(error).__module__, *modules)):
            raise
        lines = [line for line in describe(error).splitlines() if line.strip()]
        excerpt = "\n  ".join(lines if len(lines) <= 12 else [lines[0], "...", *lines[-10:]])
        raise UsageError(f"the launcher {launcher} failed: {excerpt}") from error


@contextmanager
def tidied(out: Path) -> Iterator[None]:
    """Removes the files in which Hydra and submitit repeat the command, with any secrets that it holds."""
    try:
        yield
        for pickled in out.glob(".submitit/*/*.pkl"):  # After an interrupt, queued jobs still need theirs.
            pickled.unlink(missing_ok=True)
    finally:
        with suppress(OSError):
            (out / "multirun.yaml").unlink()


@dataclass(frozen=True)
class Submitter:
    """The submitter is the process in which a sweep was started."""

    folder: Path
    threads: Mapping[str, str]
    hides_gpus: bool


def this_submitter() -> Submitter:
    threads = {name: os.environ[name] for name in THREAD_VARIABLES if name in os.environ}
    return Submitter(Path.cwd(), threads, _hides_gpus())


def _hides_gpus() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") == ""


@contextmanager
def as_submitted(
    submitter: Submitter, launcher_class: str, set_for_jobs: Collection[str], observer: Observer
) -> Iterator[None]:
    if not submitter.folder.is_dir():
        raise UsageError(
            f"this node has no folder {submitter.folder}; jobs need a file system that they share"
        )
    if _hides_gpus() and not submitter.hides_gpus and shutil.which("nvidia-smi"):
        observer.warn(Kind.GPUS_HIDDEN())
    with ExitStack() as stack:
        stack.enter_context(chdir(submitter.folder))
        if launcher_class.endswith(("RayLauncher", "JoblibLauncher")):
            stack.enter_context(_threads_as(submitter, kept=set_for_jobs))
        if "submitit" in launcher_class and threading.current_thread() is threading.main_thread():
            stack.enter_context(_leaving_when_evicted())
        yield


@contextmanager
def _threads_as(submitter: Submitter, kept: Collection[str]) -> Iterator[None]:
    """These launchers limit libraries to one thread, which would change the figures."""
    names = [name for name in THREAD_VARIABLES if name not in kept]
    launchers = {name: os.environ.pop(name) for name in names if name in os.environ}
    os.environ.update({name: count for name, count in submitter.threads.items() if name in names})
    try:
        yield
    finally:
        for name in names:
            os.environ.pop(name, None)
        os.environ.update(launchers)


class _Evicted(BaseException):
    """Slurm is ending the job. This is no Exception, since submitit would store one as the job's result."""


@contextmanager
def _leaving_when_evicted() -> Iterator[None]:
    """Slurm's SIGTERM reaches the workers too. submitit ignores it, so their trials would count as failed."""

    def leave(*_: object) -> None:
        signal.signal(signal.SIGTERM, previous)
        raise _Evicted

    previous = signal.signal(signal.SIGTERM, leave)
    try:
        yield
    except _Evicted:
        time.sleep(_LAST_SIGNAL_S)  # On preemption, the signal on which submitit requeues may follow.
        raise SystemExit(128 + signal.SIGTERM) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
