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
from benchctl.cli.job import Job, Request
from benchctl.cli.launchers import chosen_launcher, job_overrides, require_extra
from benchctl.cli.options import Parser, add_config_dir
from benchctl.cli.overrides import Overrides, translate
from benchctl.cli.resume import resume_advised, resume_command, resumed_overrides, split_off_resume
from benchctl.cli.show import print_result
from benchctl.cli.sweep import out_override, run_sweep
from benchctl.errors import UsageError
from benchctl.formats.folders import planned_cases, read_folder
from benchctl.records import Case, Run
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
  resume=false          true finishes the run or sweep in out
  hydra/launcher=NAME   with -m: slurm, ray_local or ray_cluster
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
    typed, is_resumed = split_off_resume(options.overrides)
    overrides = (resumed_overrides if is_resumed else translate)(typed, options.multirun)
    require_extra(chosen_launcher(overrides.for_hydra))
    app = App(catalog)
    if options.help:
        print(f"{parser.format_help()}{_KEYS}\nsuites: {', '.join(catalog.suites())}")
    if options.help or options.cfg or options.info:
        _print_config(app, overrides, options)
        return ExitCode.DONE
    storage.refuse_unusable(overrides.out, may_hold_results=is_resumed)
    return _conclude(
        (run_sweep if overrides.is_sweep else _single)(app, catalog, overrides, is_resumed), catalog
    )


def _single(app: App, catalog: Catalog, overrides: Overrides, is_resumed: bool) -> Path:
    def task(config: DictConfig) -> Path:
        stored = job_overrides()
        job = Job(Request(resolved(config, stored, catalog), stored, overrides.out, is_resumed), catalog)
        with resume_advised(lambda: job.folder, catalog):
            return job.run()

    return Path(app.run(task, _with_out(overrides)))


def _with_out(overrides: Overrides) -> list[str]:
    return [*overrides.for_hydra, *out_override(overrides.out)]


def _print_config(app: App, overrides: Overrides, options: argparse.Namespace) -> None:
    """For a sweep, that of its first job."""
    swept = _with_out(overrides)
    first_job = next(iter(app.sweep_jobs(swept) or ()), swept) if overrides.is_sweep else swept
    if options.info:
        app.print_info(first_job, options.info)
    elif options.cfg:
        app.print_config(first_job, options.cfg, options.package, options.resolve)
    elif any(text.startswith("suite=") for text in first_job):
        print()
        app.print_config(first_job, "job", "suite", resolve=False)


def _conclude(folder: Path, catalog: Catalog) -> int:
    run = read_folder(folder)
    print_result(run, catalog)
    summaries = summarise(run)
    following = _next_command(folder, run) if run.complete else resume_command(folder, catalog)
    say(f"\nSaved in {folder}\nNext: {following}")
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
