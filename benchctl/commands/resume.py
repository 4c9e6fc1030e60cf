"""`resume=true`: the command that began a run, under whatever is typed now."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from benchctl.common import shell
from benchctl.common.errors import UsageError, unknown
from benchctl.common.observer import Observer
from benchctl.engine.resume import CHANGEABLE_KEYS, flag_changes, refusal
from benchctl.spec.catalog import Catalog
from benchctl.spec.compose import RunOptions, run_options
from benchctl.spec.experiment import SideOptions
from benchctl.spec.grammar import translate, values_of
from benchctl.spec.overrides import LAUNCHER_KEY, Override, last_value, parsed
from benchctl.spec.secrets import HIDDEN, Secrets
from benchctl.spec.stored import decode_side, decode_spec
from benchctl.spec.targets import closing_arguments
from benchctl.storage import folder as storage
from benchctl.storage.unfinished import complete_jobs, stored_run, stored_shards, stored_sweep
from benchctl.sweeps.launchers import chosen_launcher


def split_off_resume(side: SideOptions) -> tuple[SideOptions, bool]:
    """The key is kept from Hydra, because it decides which overrides Hydra gets."""
    typed = [o for o in side.overrides if o.key in ("resume", "run.resume") and o.value is not None]
    value = str(typed[-1].value) if typed else "false"
    if value.lower() not in ("true", "false"):
        raise unknown("resume", value, ["true", "false"])
    others = tuple(override for override in side.overrides if override not in typed)
    return replace(side, overrides=others), value.lower() == "true"


def resumed_job(side: SideOptions, is_sweep: bool, observer: Observer) -> RunOptions:
    out = translate([override for override in side.overrides if override.key == "out"], is_sweep).out
    if out is None:
        raise UsageError(f"resume=true needs out=FOLDER{_unfinished_hint()}")
    sweep = stored_sweep(out)
    job = replace(run_options(side, is_sweep or bool(sweep)), is_resumed=True)
    if sweep:
        stored, secrets = decode_side(sweep.side, sweep.overrides), Secrets()
        merged = _laid_over(stored, job.side, out)
        merged.add_secrets_to(secrets)
        typed = parsed(secrets.hide([str(override) for override in job.side.overrides]))
        if changes := [*flag_changes(stored, merged, secrets), *_changed_axes(stored.overrides, typed)]:
            raise refusal(out, changes)
        return replace(job, side=merged)
    if run := stored_run(out):
        if job.is_sweep:
            raise UsageError(f"cannot resume {out} as a sweep: it holds a single run; leave out -m")
        stored = decode_spec(run.manifest.experiment or {}, run.manifest.overrides).side
        return replace(job, side=_laid_over(stored, job.side, out))
    if (out / "a" / storage.MANIFEST).exists() or storage.job_folders(out) or stored_shards(out):
        raise UsageError(f"cannot resume {out}: it is neither a run nor a sweep{_unfinished_hint(out)}")
    if not (side.named_target or last_value(side.overrides, "suite")):
        raise UsageError(f"there is no run to resume in {out}{_unfinished_hint()}")
    observer.say(f"There is nothing to resume in {out}, so the run starts from its beginning")
    return job


def stored_ab_command(typed: Sequence[Override]) -> tuple[list[str], list[str]] | None:
    """Returns the words that began a comparison and those that closed it, if only its folder is named now."""
    is_short = all(o.key.removeprefix("run.") in CHANGEABLE_KEYS or o.is_of_launcher for o in typed)
    if not (is_short and split_off_resume(SideOptions(overrides=tuple(typed)))[1]):
        return None
    if not (out := translate([override for override in typed if override.key == "out"], False).out):
        raise UsageError("resume=true needs out=FOLDER")
    first = stored_run(next(out.glob("shard-*/a"), out / "a"), is_side=True)
    spec = first and decode_spec(first.manifest.stored_experiment, first.manifest.overrides)
    if not (stored := stored_shards(out) or spec):
        return None
    closing = closing_arguments(spec.side.named_target) if spec else []
    if HIDDEN in repr((stored.arguments, closing)):
        raise _secret_not_stored(out)
    return list(stored.arguments), closing


def _secret_not_stored(out: Path) -> UsageError:
    return UsageError(
        f"cannot resume {out} from its folder alone, since a secret in its command was not stored; "
        "type the whole command again, with resume=true"
    )


def _laid_over(stored: SideOptions, typed: SideOptions, out: Path) -> SideOptions:
    """The overrides keep their stored order, by which a sweep numbers its jobs."""
    kept = stored.overrides
    if last_value(typed.overrides, LAUNCHER_KEY) and chosen_launcher(typed.overrides) != chosen_launcher(
        kept
    ):
        kept = tuple(override for override in kept if not override.is_of_launcher)
    overrides = {override.key: override for override in (*kept, *typed.overrides)}
    given = {name: value for name, value in vars(typed).items() if value}
    merged = replace(replace(stored, **given), overrides=tuple(overrides.values()))
    if HIDDEN in repr(merged):
        raise _secret_not_stored(out)
    return merged


def _changed_axes(stored: Sequence[Override], typed: Sequence[Override]) -> list[str]:
    """The jobs that have not started have no config of their own to be held against."""
    before, now = (
        {override.key: values_of(override) for override in overrides} for overrides in (stored, typed)
    )
    changes = []
    for key, values in now.items():
        old = before.get(key, [])
        is_swept = max(len(old), len(values)) > 1
        if old != values and (
            is_swept or (old and key not in CHANGEABLE_KEYS and not key.startswith("hydra"))
        ):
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
    return shell.join(["benchctl", "run", *catalog.arguments(), "resume=true", f"out={folder}"])
