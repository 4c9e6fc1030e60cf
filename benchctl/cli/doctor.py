"""`benchctl doctor`: how fit this machine is for measuring."""

from collections.abc import Sequence

from benchctl.analysis.cautions import cautions
from benchctl.analysis.noise import noise_of
from benchctl.analysis.summary import summarise
from benchctl.cli.exit_codes import ExitCode
from benchctl.cli.options import Parser
from benchctl.errors import UsageError
from benchctl.records import Run, Trial
from benchctl.running.coordinator import run_trials
from benchctl.running.interleave import run_interleaved
from benchctl.running.locks import device_locks
from benchctl.running.settings import Settings, parse_settings, seconds
from benchctl.running.sides import Wish, opened_sides
from benchctl.running.survey import survey_backends
from benchctl.storage import environment
from benchctl.views.machine import backend_table, machine_line, noise_table
from benchctl.views.progress import BudgetProgress, say, warn
from benchctl.views.rendering import print_table, printable


def main(arguments: Sequence[str]) -> int:
    parser = Parser("doctor", "Report the backends, the noise, and the smallest change that can be resolved.")
    parser.add_argument("--budget", default="5s", metavar="TIME", help="how long to measure for (5s)")
    budget_s = seconds("--budget", parser.parse_args(arguments).budget)
    print(printable(machine_line(environment.capture([]))), end="\n\n", flush=True)
    print_table(backend_table(survey_backends(with_timers=True)))
    in_turns: tuple[list[Trial], list[Trial]] = [], []
    wishes = [Wish(name, _calibration()) for name in "AB"]
    with opened_sides(wishes, [], None, say) as sides, device_locks(sides[0].plan.devices, "doctor", say):
        match = dict(enumerate(side.plan.cases[0] for side in sides))
        with BudgetProgress("noise", budget_s, 1) as progress:
            for trials in run_interleaved(sides, [match], budget_s, seed=0):
                for at, trial in trials.items():
                    if trial.status != "ok":
                        raise UsageError(f"a plain Python loop cannot be measured here: {trial.reason}")
                    in_turns[at].append(trial)
                    progress.record(trial, sides[at].name)
        # Only a trial that runs by itself can tell whether other programs compete for the cores.
        alone = Run(trials=list(run_trials(_calibration(repeats=1), sides[0].plan, sides[0].crew, seed=0)))
    print()
    print_table(noise_table(noise_of(*(summarise(Run(trials=side))[0] for side in in_turns)), budget_s))
    for warning in cautions(alone, summarise(alone)):
        if not warning.startswith("not settled"):  # One trial cannot tell a trend from noise.
            warn(warning)
    return ExitCode.DONE


def _calibration(repeats: int = 5) -> Settings:
    suite = {"name": "loop", "_target_": "benchctl.measuring.calibration.Loop"}
    keys = {"isolation": "trial", "timer": "wall", "cache": "warm", "warmup": 0.2, "sampling": 0.2}
    return parse_settings({"suite": suite, "repeats": repeats, "timeout": 60, "fail_fast": False, **keys})
