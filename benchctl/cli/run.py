"""`benchctl run`."""

import io
from argparse import Namespace
from contextlib import redirect_stdout
from dataclasses import replace

from benchctl.cli.exit_codes import ExitCode
from benchctl.cli.options import experiment_options, project_catalog
from benchctl.cli.output import emit
from benchctl.cli.parsers import Parser
from benchctl.commands.resume import resume_command
from benchctl.commands.run import job_for, next_command, refuse_if_nothing_ran, run
from benchctl.commands.show import show
from benchctl.formats.folders import read_folder
from benchctl.spec.catalog import Catalog
from benchctl.spec.compose import RunOptions
from benchctl.spec.grammar import out_override
from benchctl.spec.hydra_app import hydra_app
from benchctl.spec.keys import KEYS
from benchctl.spec.overrides import Override, last_value
from benchctl.spec.secrets import secrets_in
from benchctl.spec.targets import CallableTarget
from benchctl.views.progress import Terminal

_OTHER_OPERANDS = {
    "FILE.py:NAME": "time this function or workload class",
    "FILE.py, FOLDER": "time every benchmark there: pytest's, asv's, pyperf's and bench_*",
    "suite=NAME": "time a suite that a YAML file declares",
    "AXIS=a,b": "the values of an argument, or of a suite's axis; with -m, a job for each",
    "suite.grid.AXIS=a,b": "the same in full, for an axis that has the name of a key below",
    "hydra/launcher=NAME": "with -m: slurm, ray_local or ray_cluster",
}


def main(flags: Namespace) -> int:
    catalog, terminal = project_catalog(flags), Terminal()
    job = job_for(experiment_options(flags), catalog, terminal)
    if flags.help:
        print(_help(catalog))
    if flags.help or flags.cfg or flags.info:
        with redirect_stdout(io.StringIO()) as config_text:
            _print_config(job, catalog, flags)
        print(secrets_in(flags.arguments).scrub(config_text.getvalue()), end="")
        return ExitCode.DONE
    folder = run(job, catalog, terminal)
    shown = show(result := read_folder(folder), catalog, terminal)
    following = next_command(folder, result) if result.complete else resume_command(folder, catalog)
    hint = f"Saved in {folder}\nNext: {following}"
    emit(replace(shown, shows_failures=job.is_sweep or job.is_resumed), "table", hint)
    if any(summary.status == "failed" for summary in shown.summaries):
        return ExitCode.TRIAL_FAILED
    refuse_if_nothing_ran(result)
    return ExitCode.DONE


def _help(catalog: Catalog) -> str:
    defaults = {
        name: "VALUE" if key.default is None else str(key.default).lower() for name, key in KEYS.items()
    }
    operands = _OTHER_OPERANDS | {f"{name}={defaults[name]}": key.help for name, key in KEYS.items()}
    lines = "".join(f"  {operand:22}{meaning}\n" for operand, meaning in operands.items())
    return f"{Parser('run').format_help()}\nkeys:\n{lines}\nsuites: {', '.join(catalog.suites())}"


def _print_config(job: RunOptions, catalog: Catalog, flags: Namespace) -> None:
    """A sweep shows the config of its first job."""
    overrides = [*job.side.overrides, *out_override(job.out)]
    if isinstance(target := job.side.named_target, CallableTarget):  # It is shown as a suite's file has it.
        overrides.insert(0, Override.of_text("suite._target_", target.reference, "++"))
    with hydra_app(catalog) as app:
        if job.is_sweep:
            overrides = next(iter(app.sweep_jobs(overrides) or ()), overrides)
        if flags.info:
            app.print_info(overrides, flags.info)
        elif flags.cfg:
            app.print_config(overrides, flags.cfg, flags.package, flags.resolve)
        elif last_value(overrides, "suite"):
            print()
            app.print_config(overrides, "job", "suite", resolve=False)
