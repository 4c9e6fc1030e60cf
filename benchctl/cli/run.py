"""`benchctl run`: measure a suite, or with -m a sweep."""

import argparse
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from omegaconf import DictConfig

from benchctl.analysis.summary import summarise
from benchctl.cli.app import App, resolved
from benchctl.cli.catalog import Catalog, find_catalog
from benchctl.cli.exit_codes import ExitCode
from benchctl.cli.job import Job
from benchctl.cli.options import Parser, add_config_dir
from benchctl.cli.overrides import Overrides, literal, translate
from benchctl.cli.show import print_result
from benchctl.errors import UsageError
from benchctl.formats.folders import planned_cases, read_folder
from benchctl.plugins import load_format
from benchctl.records import Case, Run
from benchctl.running.plan import check_grids
from benchctl.running.settings import parse_settings
from benchctl.storage import folder as storage
from benchctl.views.progress import say

_KEYS = """
keys:
  suite=NAME            which suite to run
  FILE.py:NAME          or a function or workload class, with no YAML
  ARGUMENT=a,b          its arguments, as axes; run.KEY= if one hides a key
  suite.grid.AXIS=a,b   an axis' values; with -m, a job for each
  backend=a,b           those that `benchctl list` shows (default: the suite's)
  device=NAME           cpu, cuda, cuda:1 or mps (default: the best there is)
  size=NAME             small or full (default: full on CUDA, else small)
  repeats=5             rounds; no two share a process
  seed=N                fixes the order of the trials (default: drawn anew)
  isolation=NAME        a fresh process per trial or per round
  timer=wall            wall, or device for the GPU's own clock
  cache=warm            warm, or flushed to empty the GPU's L2 before each call
  warmup=0.2            seconds of untimed calls in each trial
  sampling=0.2          seconds of timed calls in each trial
  timeout=600           seconds after which a trial fails
  fail_fast=false       stop at the first failed trial
  out=FOLDER            (default: the next unused of results/a, results/b, ...)
"""


def _parser() -> Parser:
    parser = Parser("run", "Measure a suite. This is a Hydra application.", add_help=False)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--help", "-h", action="store_true", help="show this, and a named suite's config")
    parser.add_argument("--multirun", "-m", action="store_true", help="run a job for each value of KEY=a,b")
    add_config_dir(parser)
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"], help="print the config and stop")
    parser.add_argument("--resolve", action="store_true", help="with --cfg, resolve interpolations")
    parser.add_argument("--package", "-p", metavar="KEY", help="with --cfg, print only this part")
    topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    parser.add_argument(
        "--info",
        "-i",
        nargs="?",
        const="all",
        choices=topics,
        metavar="TOPIC",
        help="print Hydra's own report",
    )
    return parser


def main(arguments: Sequence[str]) -> int:
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    catalog = find_catalog(options.config_dir)
    overrides, app = translate(options.overrides, options.multirun), App(catalog)
    if options.help:
        print(f"{parser.format_help()}{_KEYS}\nsuites: {', '.join(catalog.suites())}")
    if options.help or options.cfg or options.info:
        _print_config(app, overrides, options)
        return ExitCode.DONE
    storage.refuse_unusable(overrides.out)
    if overrides.is_sweep:
        return _conclude(_sweep(app, catalog, overrides), catalog)
    return _conclude(_single(app, catalog, overrides), catalog)


def _single(app: App, catalog: Catalog, overrides: Overrides) -> Path:
    def task(config: DictConfig) -> Path | None:
        document = parse_settings(resolved(config, overrides.for_hydra, catalog)).suite.document
        if overrides.out and document:
            storage.refuse_results_in(overrides.out, load_format(document, catalog.import_paths).file_name)
        return Job(catalog, overrides.out)(config)

    return Path(app.run(task, _with_out(overrides, overrides.out)))


def _with_out(overrides: Overrides, out: Path | None) -> list[str]:
    return [*overrides.for_hydra, *([f"out={literal(str(out))}"] if out else [])]


def _print_config(app: App, overrides: Overrides, options: argparse.Namespace) -> None:
    """For a sweep, that of its first job."""
    swept = _with_out(overrides, overrides.out)
    first_job = next(iter(app.sweep_jobs(swept) or ()), swept) if overrides.is_sweep else swept
    if options.info:
        app.print_info(first_job, options.info)
    elif options.cfg:
        app.print_config(first_job, options.cfg, options.package, options.resolve)
    elif any(text.startswith("suite=") for text in first_job):
        print()
        app.print_config(first_job, "job", "suite", resolve=False)


def _sweep(app: App, catalog: Catalog, overrides: Overrides) -> Path:
    jobs = app.sweep_jobs(overrides.for_hydra)
    # A typing mistake in the last job should not wait for the others to finish.
    check_grids([parse_settings(app.job_config(job)) for job in jobs or ()], catalog.import_paths)
    job_count = len(jobs) if jobs else None
    with storage.sweep_folder(overrides.out, job_count) as out:
        try:
            app.sweep(Job(catalog, out, is_sweep=True, job_count=job_count), _with_out(overrides, out))
        finally:
            (out / "multirun.yaml").unlink(missing_ok=True)  # Hydra's. Each job's run.json says it all.
    if not (out / storage.SWEEP_MANIFEST).exists():
        raise UsageError("no job of the sweep could run")
    return out


def _conclude(folder: Path, catalog: Catalog) -> int:
    run = read_folder(folder)
    print_result(run, catalog)
    summaries = summarise(run)
    say(f"\nSaved in {folder}\nNext: {_next_command(folder, run)}")
    if failed := [summary.case.name for summary in summaries if summary.status == "failed"]:
        say("\n".join(f"failed: {name}" for name in failed))
        return ExitCode.TRIAL_FAILED
    if all(summary.status == "skipped" for summary in summaries):
        raise UsageError(f"nothing can run here: {summaries[0].reason}")
    if not run.complete:
        raise UsageError("some jobs of the sweep could not run; their errors are above")
    return ExitCode.DONE


def _next_command(folder: Path, run: Run) -> str:
    """A comparison with the latest neighbouring result that shares a case, if there is one."""
    planned = set(planned_cases(folder))
    with suppress(OSError):  # A neighbour may vanish, or be closed to us.
        neighbours = [path for path in folder.parent.glob("*") if path.name != folder.name and path.is_dir()]
        for neighbour in sorted(neighbours, key=lambda path: path.stat().st_mtime, reverse=True)[:10]:
            # The manifests are quick to read, but know nothing of swept run keys or of what really ran.
            with suppress(UsageError):
                if planned & {*planned_cases(neighbour)} and _measured(run) & _measured(
                    read_folder(neighbour)
                ):
                    return shlex.join(["benchctl", "compare", str(neighbour), str(folder)])
    return shlex.join(["benchctl", "show", str(folder)])


def _measured(run: Run) -> set[Case]:
    return {trial.case for trial in run.trials if trial.status == "ok"}
