"""`resume=true`: the command that began a run, under whatever is typed now."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from benchctl.cli.catalog import Catalog
from benchctl.cli.launchers import chosen_launcher
from benchctl.cli.overrides import Overrides, key_of, translate, values_of
from benchctl.errors import UsageError, unknown
from benchctl.running.resuming import FREE_KEYS, refusal
from benchctl.storage import folder as storage
from benchctl.storage.unfinished import stored_run, stored_sweep
from benchctl.views.progress import say

_NAMING_A_SUITE = ("suite", "suite._target_")


def split_off_resume(typed: Sequence[str]) -> tuple[list[str], bool]:
    """The key is kept from Hydra, because it decides which overrides Hydra gets."""
    words = [word for word in typed if key_of(word) in ("resume", "run.resume") and "=" in word]
    value = words[-1].partition("=")[2] if words else "false"
    if value.lower() not in ("true", "false"):
        raise unknown("resume", value, ["true", "false"])
    return [word for word in typed if word not in words], value.lower() == "true"


def resumed_overrides(typed: Sequence[str], is_sweep: bool) -> Overrides:
    out = translate([word for word in typed if key_of(word) == "out"], is_sweep).out
    if out is None:
        raise UsageError(f"resume=true needs out=FOLDER{_unfinished_hint()}")
    if sweep := stored_sweep(out):
        now = translate(typed, is_sweep=True)
        if changed := _changed_axes(sweep.overrides, now.for_hydra):
            raise refusal(out, changed)
        return replace(now, for_hydra=_laid_over(sweep.overrides, now.for_hydra))
    now = translate(typed, is_sweep)
    if run := stored_run(out):
        if now.is_sweep:
            raise UsageError(f"cannot resume {out} as a sweep: it holds a single run; leave out -m")
        return replace(now, for_hydra=_laid_over(run.overrides, now.for_hydra))
    if (out / "a" / storage.MANIFEST).exists() or storage.job_folders(out):
        raise UsageError(f"cannot resume {out}: it is neither a run nor a sweep{_unfinished_hint(out)}")
    if not any(key_of(text) in _NAMING_A_SUITE for text in now.for_hydra):
        raise UsageError(f"there is no run to resume in {out}{_unfinished_hint()}")
    say(f"There is nothing to resume in {out}, so the run starts from its beginning")
    return now


def _laid_over(stored: Sequence[str], typed: Sequence[str]) -> list[str]:
    """In the stored order, by which a sweep numbers its jobs."""
    is_relaunched = any(key_of(text) == "hydra/launcher" for text in typed)
    if is_relaunched and chosen_launcher(typed) != chosen_launcher(stored):
        stored = [text for text in stored if not key_of(text).startswith("hydra.launcher.")]
    return list({key_of(text): text for text in (*stored, *typed)}.values())


def _changed_axes(stored: Sequence[str], typed: Sequence[str]) -> list[str]:
    """The jobs that have not started have no config of their own to be held against."""
    before, now = ({key_of(text): values_of(text) for text in texts} for texts in (stored, typed))
    changes = []
    for key, values in now.items():
        old = before.get(key, [])
        is_swept = max(len(old), len(values)) > 1
        if old != values and (is_swept or (old and key not in FREE_KEYS and not key.startswith("hydra"))):
            changes.append(f"{key} was {','.join(old) or 'not swept':.60} and is now {','.join(values):.60}")
    return changes


def _unfinished_hint(parent: Path = Path("results")) -> str:
    names = [str(folder) for folder in sorted(parent.glob("*")) if is_unfinished(folder)]
    return f"; unfinished: {', '.join(names[-10:])}" if names else ""


def is_unfinished(folder: Path) -> bool:
    with suppress(UsageError, OSError):
        if sweep := stored_sweep(folder):
            return complete_jobs(folder) < (sweep.jobs or len(storage.job_folders(folder)))
        return bool((run := stored_run(folder)) and not run.complete)
    return False


def complete_jobs(sweep: Path) -> int:
    return sum(bool((run := stored_run(job)) and run.complete) for job in storage.job_folders(sweep))


def resume_command(folder: Path, catalog: Catalog) -> str:
    others = [str(own) for own in catalog.own_folders if own != Path("conf").absolute()]
    flags = ["--config-dir", *others] if others else []
    return shlex.join(["benchctl", "run", *flags, "resume=true", f"out={folder}"])


@contextmanager
def resume_advised(folder: Callable[[], Path | None], catalog: Catalog) -> Iterator[None]:
    """Whatever stops a run that has begun, say how to go on."""
    try:
        yield
    except KeyboardInterrupt:
        if (begun := folder()) and is_unfinished(begun):
            say(f"To finish: {resume_command(begun, catalog)}")
        raise
    except UsageError as error:
        if not ((begun := folder()) and is_unfinished(begun)):
            raise
        advice = f"The finished trials are kept. To finish: {resume_command(begun, catalog)}"
        raise UsageError(f"{error}\n  {advice}") from error
