"""`resume=true`: the command that began a run, under whatever is typed now."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from benchctl.common import shell
from benchctl.common.errors import UsageError, unknown
from benchctl.common.observer import Observer
from benchctl.engine.resume import FREE_KEYS, refusal
from benchctl.spec.catalog import Catalog
from benchctl.spec.grammar import Translated, translate, values_of
from benchctl.spec.overrides import LAUNCHER_KEY, Override, last_value, parsed
from benchctl.storage import folder as storage
from benchctl.storage.unfinished import complete_jobs, stored_run, stored_sweep
from benchctl.sweeps.launchers import chosen_launcher


def split_off_resume(typed: Sequence[Override]) -> tuple[list[Override], bool]:
    """The key is kept from Hydra, because it decides which overrides Hydra gets."""
    own = [
        override
        for override in typed
        if override.key in ("resume", "run.resume") and override.value is not None
    ]
    value = str(own[-1].value) if own else "false"
    if value.lower() not in ("true", "false"):
        raise unknown("resume", value, ["true", "false"])
    return [override for override in typed if override not in own], value.lower() == "true"


def resumed_overrides(typed: Sequence[Override], is_sweep: bool, observer: Observer) -> Translated:
    out = translate([override for override in typed if override.key == "out"], is_sweep).out
    if out is None:
        raise UsageError(f"resume=true needs out=FOLDER{_unfinished_hint()}")
    if sweep := stored_sweep(out):
        now, before = translate(typed, is_sweep=True), parsed(sweep.overrides)
        if changed := _changed_axes(before, now.for_hydra):
            raise refusal(out, changed)
        return replace(now, for_hydra=_laid_over(before, now.for_hydra))
    now = translate(typed, is_sweep)
    if run := stored_run(out):
        if now.is_sweep:
            raise UsageError(f"cannot resume {out} as a sweep: it holds a single run; leave out -m")
        return replace(now, for_hydra=_laid_over(parsed(run.manifest.overrides), now.for_hydra))
    if (out / "a" / storage.MANIFEST).exists() or storage.job_folders(out):
        raise UsageError(f"cannot resume {out}: it is neither a run nor a sweep{_unfinished_hint(out)}")
    if not any(override.subject == "suite" for override in now.for_hydra):
        raise UsageError(f"there is no run to resume in {out}{_unfinished_hint()}")
    observer.say(f"There is nothing to resume in {out}, so the run starts from its beginning")
    return now


def _laid_over(stored: Sequence[Override], typed: Sequence[Override]) -> list[Override]:
    """In the stored order, by which a sweep numbers its jobs."""
    if last_value(typed, LAUNCHER_KEY) and chosen_launcher(typed) != chosen_launcher(stored):
        stored = [override for override in stored if not override.is_of_launcher]
    return list({override.key: override for override in (*stored, *typed)}.values())


def _changed_axes(stored: Sequence[Override], typed: Sequence[Override]) -> list[str]:
    """The jobs that have not started have no config of their own to be held against."""
    before, now = ({override.key: values_of(override) for override in own} for own in (stored, typed))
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
        return bool((run := stored_run(folder)) and not run.manifest.complete)
    return False


def resume_command(folder: Path, catalog: Catalog) -> str:
    others = [str(own) for own in catalog.own_folders if own != Path("conf").absolute()]
    flags = ["--config-dir", *others] if others else []
    return shell.join(["benchctl", "run", *flags, "resume=true", f"out={folder}"])
