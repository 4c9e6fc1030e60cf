"""`benchctl run`."""

from argparse import Namespace
from dataclasses import replace

from benchctl.cli.exit_codes import ExitCode
from benchctl.cli.output import emit
from benchctl.cli.parsers import Parser
from benchctl.cli.words import words_of
from benchctl.commands.resume import resume_command
from benchctl.commands.run import next_command, refuse_fruitless, revision_keys, run, understood
from benchctl.commands.show import show
from benchctl.formats.folders import read_folder
from benchctl.spec.catalog import find_catalog
from benchctl.spec.grammar import Translated, out_override
from benchctl.spec.hydra_app import App, hydra_app
from benchctl.spec.overrides import last_value
from benchctl.views.progress import Terminal

_KEYS = """
keys:
  suite=NAME            which suite to run
  FILE.py:NAME          or a function or workload class, with no YAML
  FILE.py, FOLDER       or every benchmark there: pytest's, asv's and bench_*
  ARGUMENT=a,b          its arguments, as axes; run.KEY= if one hides a key
  suite.grid.AXIS=a,b   an axis' values; with -m, a job for each
  backend=a,b           those that `benchctl list` shows (default: the suite's)
  device=NAME           cpu, cuda, cuda:1 or mps (default: the best there is)
  size=NAME             small or full (default: full on CUDA, else small)
  repeats=5             rounds; no two share a process
  seed=N                fixes the order of the trials (default: drawn anew)
  isolation=NAME        a fresh process per trial or per round
  timer=wall            wall; device for the GPU's clock; kernels for its busy time
  cache=warm            warm, or flushed to empty the GPU's L2 before each call
  warmup=0.2            seconds of untimed calls in each trial
  sampling=0.2          seconds of timed calls in each trial
  timeout=600           seconds after which a trial fails
  fail_fast=false       stop at the first failed trial
  out=FOLDER            (default: the next unused of results/a, results/b, ...)
  resume=false          true finishes the run or sweep in out
  hydra/launcher=NAME   with -m: slurm, ray_local or ray_cluster
"""


def main(options: Namespace) -> int:
    catalog, terminal = find_catalog(options.config_dir), Terminal()
    words = [*words_of(options), *revision_keys(options.rev, options.build, options.benchmarks_from)]
    typed, is_resumed = understood(words, options.multirun, terminal)
    with hydra_app(catalog) as app:
        if options.help:
            print(f"{Parser('run').format_help()}{_KEYS}\nsuites: {', '.join(catalog.suites())}")
        if options.help or options.cfg or options.info:
            _print_config(app, typed, options)
            return ExitCode.DONE
        folder = run(app, typed, is_resumed, terminal)
    shown = show(result := read_folder(folder), catalog, terminal)
    following = next_command(folder, result) if result.complete else resume_command(folder, catalog)
    hint = f"Saved in {folder}\nNext: {following}"
    emit(replace(shown, says_failures=typed.is_sweep or is_resumed), "table", hint)
    if any(summary.status == "failed" for summary in shown.summaries):
        return ExitCode.TRIAL_FAILED
    refuse_fruitless(result)
    return ExitCode.DONE


def _print_config(app: App, typed: Translated, options: Namespace) -> None:
    """For a sweep, that of its first job."""
    swept = [*typed.for_hydra, *out_override(typed.out)]
    first_job = next(iter(app.sweep_jobs(swept) or ()), swept) if typed.is_sweep else swept
    if options.info:
        app.print_info(first_job, options.info)
    elif options.cfg:
        app.print_config(first_job, options.cfg, options.package, options.resolve)
    elif last_value(first_job, "suite"):
        print()
        app.print_config(first_job, "job", "suite", resolve=False)
