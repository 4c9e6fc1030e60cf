"""Every command's arguments. They are light to load, since completion reads them too."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from benchctl.common.errors import UsageError

_WORD = "KEY=VALUE"
_EXAMPLES = {
    "run": "bench.py:sort n=1000,100000",
    "show": "results/a --baseline variant=current",
    "compare": "results/a results/b --threshold 5%",
    "ab": "benchmarks/ --a-rev main...",
    "bisect": "benchmarks/ -k parse v1.0..main",
    "history": "benchmarks/ v1.0..main out=trend",
    "report": "results/a results/b -o change.html",
    "doctor": "--budget 10s",
    "list": "benchmarks/ -k parse",
    "new": "sorting",
    "completion": "bash",
}


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, without the usage text."""

    def __init__(self, command: str) -> None:
        self.flags: dict[str, argparse.Action] = {}
        about = COMMANDS[command]
        super().__init__(
            f"benchctl {command}",
            description=about.description,
            epilog=f"example: benchctl {command} {_EXAMPLES[command]}".strip(),
            add_help=command != "run",
            allow_abbrev=False,
        )
        about.add_arguments(self)

    def add_argument(self, *names: str, **options: Any) -> argparse.Action:
        action = super().add_argument(*names, **options)
        self.flags |= dict.fromkeys(action.option_strings, action)
        return action

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def _run(parser: Parser) -> None:
    add = parser.add_argument
    add("operands", nargs="*", metavar=_WORD)
    add("--help", "-h", action="store_true", help="show this, and a named suite's config")
    add("--multirun", "-m", action="store_true", help="run a job for each value of KEY=a,b")
    add("--rev", metavar="REV", help="measure a snapshot of this git revision")
    _targets(parser)
    _inputs(parser)
    _config_dir(parser)
    add("--cfg", "-c", choices=["job", "hydra", "all"], help="print the config and stop")
    add("--resolve", action="store_true", help="with --cfg, resolve interpolations")
    add("--package", "-p", metavar="KEY", help="with --cfg, print only this part")
    topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    add(
        "--info",
        "-i",
        nargs="?",
        const="all",
        choices=topics,
        metavar="TOPIC",
        help="print Hydra's own report",
    )


def _show(parser: Parser) -> None:
    parser.add_argument("result", type=Path, help="a folder of run's or of ab's, or a file")
    parser.add_argument(
        "--baseline", metavar="AXIS=VALUE", help="add speed-ups over the cases with this value"
    )
    _output(parser)


def _compare(parser: Parser) -> None:
    add = parser.add_argument
    add("a", metavar="A", type=Path, help="the baseline: a folder or a file; or by itself, a folder of ab's")
    add("b", metavar="B", type=Path, nargs="?", help="the candidate")
    _rename(parser)
    _verdicts(parser)


def _ab(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "operands",
        nargs="*",
        metavar=_WORD,
        help="as for run, for all sides; several FILE.py:NAME are the sides",
    )
    for side, role in (("a", "the baseline"), ("b", "the candidate")):
        add(f"--{side}", action="append", default=[], metavar=_WORD, help=f"a key or target for {role} alone")
        add(f"--{side}-rev", metavar="REV", help=f"{role}'s git revision (default: the working tree)")
        add(f"--{side}-python", metavar="EXE", help=f"{role}'s interpreter (default: that of --python)")
        add(
            f"--{side}-with", action="append", default=[], metavar="REQUIREMENT", help=f"a package for {role}"
        )
        add(
            f"--{side}-env",
            action="append",
            default=[],
            type=_variable,
            metavar="VAR=VALUE",
            help=f"a variable for {role}",
        )
    _targets(parser)
    add("--sides", metavar=_WORD, help="a side for each of several values, as in block=32,64,128")
    _inputs(parser)
    add("--inputs-as-given", action="store_true", help="do not also check negated and scaled inputs")
    add("--rtol", type=float, metavar="R", help="the error that an output may have, as a share of its value")
    add("--atol", type=float, metavar="A", help="the absolute error that it may have besides")
    add("--profile", action="store_true", help="then name the functions or kernels that changed")
    add("--jobs", metavar="N|auto", help="measure this many cases at once, each on cores of its own")
    add("--shard", metavar="I/N", help="measure the I-th of N parts; compare FOLDER judges them together")
    add("--shards", type=int, metavar="N", help="measure N parts, each as a job of hydra/launcher=, and wait")
    _timing(parser)
    _verdicts(parser)


def _bisect(parser: Parser) -> None:
    parser.add_argument(
        "operands", nargs="*", metavar=_WORD, help="as for run, and the range, as in v1.0..main"
    )
    _targets(parser)
    _timing(parser)
    _threshold(parser)
    _better(parser)
    _output(parser)


def _history(parser: Parser) -> None:
    help_text = "the most commits of the range to measure, evenly spaced (50)"
    parser.add_argument("--steps", type=int, default=50, metavar="N", help=help_text)
    _bisect(parser)


def _report(parser: Parser) -> None:
    add = parser.add_argument
    add("results", metavar="RESULT", type=Path, nargs="+", help="later ones are compared with the first")
    add("-o", "--output", metavar="FILE.html", type=Path, default=Path("report.html"), help="(report.html)")
    add("--x", metavar="AXIS", help="the axis or metric that is the size (the likeliest)")
    add("--series", metavar="AXIS", help="draw a line for each value of this axis (backends and variants)")
    _rename(parser)
    _pairing(parser)
    _config_dir(parser)


def _doctor(parser: Parser) -> None:
    parser.add_argument("--budget", default="5s", metavar="TIME", help="how long to measure for (5s)")


def _new(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", help="letters, digits, _ and -")


def _completion(parser: Parser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"])


def _list(parser: Parser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="FILE.py|FOLDER", help="name only the benchmarks or results there"
    )
    parser.add_argument("--cmd", action="append", default=[], metavar="CMD", help="or those in this program")
    _harness(parser)
    _select(parser)
    _python(parser)
    _config_dir(parser)


def _targets(parser: Parser) -> None:
    add = parser.add_argument
    _select(parser)
    _python(parser)
    add("--case", action="append", default=[], metavar="CASE", help="only this case, as in n=10,kind=a")
    add(
        "--cmd",
        action="append",
        default=[],
        metavar="CMD",
        help="time a program; {axis} takes an axis' value",
    )
    add("--prepare", metavar="CMD", help="with --cmd: run this before each time, untimed")
    add("--shell", action="store_true", help="with --cmd: run it by sh, for pipes and the like")
    _harness(parser)
    add(
        "--read", action="append", default=[], metavar="NAME=REGEX", help="with --cmd: a figure in its output"
    )
    add("--allow-exit", metavar="CODES", help="with --cmd: exit codes that are no failure, as in 1,2")
    add("--build", metavar="CMD", help="a shell command that builds a revision, in place of pip")
    add("--benchmarks-from", choices=["tree", "revision"], help="whose benchmark files a revision runs")


def _harness(parser: Parser) -> None:
    help_text = "with --cmd: the harness with which the program times itself (default: as recognised)"
    parser.add_argument("--harness", choices=["go", "google", "criterion", "none"], help=help_text)


def _inputs(parser: Parser) -> None:
    help_text = "a function that returns the arguments, anew for each call; ab then verifies the outputs"
    parser.add_argument("--inputs", metavar="FILE.py:NAME", help=help_text)


def _timing(parser: Parser) -> None:
    add = parser.add_argument
    add("--max-time", metavar="TIME", help="for all cases; each stops once its verdict is known (5s a case)")
    add("--budget", metavar="TIME", help="instead, measure every case for this long")
    add("--all", action="store_true", help="also measure the cases that a change of revision cannot reach")


def _select(parser: Parser) -> None:
    parser.add_argument("-k", metavar="EXPR", help="choose benchmarks by name, as in 'parse and not slow'")


def _python(parser: Parser) -> None:
    help_text = "an interpreter or environment (default: the active one, then .venv, then benchctl's own)"
    parser.add_argument("--python", metavar="PATH", help=help_text)


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError("write NAME=VALUE")
    return name, value


def _verdicts(parser: Parser) -> None:
    add = parser.add_argument
    _pairing(parser)
    add("--memory-threshold", type=percentage, metavar="P", help="exit 1 if a peak of memory grew by more")
    add("--fail-on-regression", action="store_true", help="exit 1 if a case is slower, or fails only in B")
    add("--strict", action="store_true", help="the same, and also if one is unclear, or missing in B")
    add(
        "--check-outputs",
        action="store_true",
        default=None,
        help="fail a case whose sides return different outputs",
    )
    _better(parser)
    _output(parser)


def _pairing(parser: Parser) -> None:
    add = parser.add_argument
    _threshold(parser)
    add("--ignore", action="append", default=[], metavar="AXIS", help="pair cases that differ in this axis")


def _threshold(parser: Parser) -> None:
    parser.add_argument(
        "--threshold", type=percentage, metavar="P", help="the least change that matters (2%%)"
    )


def _better(parser: Parser) -> None:
    help_text = "which way the metric is (higher for rates, else lower)"
    parser.add_argument("--better", choices=["lower", "higher"], help=help_text)


def _rename(parser: Parser) -> None:
    help_text = "read OLD in A's names as NEW"
    parser.add_argument(
        "--rename", nargs=2, action="append", default=[], metavar=("OLD", "NEW"), help=help_text
    )


def _output(parser: Parser) -> None:
    parser.add_argument("--format", choices=["table", "json", "markdown", "csv"], default="table")
    help_text = (
        "seconds (the default), first_call_seconds, peak_extra_bytes, or one of the workload's metrics"
    )
    parser.add_argument("--metric", metavar="NAME", help=help_text)
    _config_dir(parser)


def _config_dir(parser: Parser) -> None:
    help_text = "a config folder with suite/NAME.yaml, besides ./conf"
    parser.add_argument("--config-dir", "-cd", metavar="DIR", help=help_text)


def percentage(text: str) -> float:
    """The sign is required: 0.05 could mean 5% as well as 0.05%, and a gate must not guess."""
    try:
        share = float(text.removesuffix("%")) / 100
    except ValueError:
        share = math.nan
    if not 0 <= share < math.inf or not (text.endswith("%") or share == 0):
        raise _BadValue(f"write a percentage such as 2%, not {text!r}")
    return share


class _BadValue(argparse.ArgumentTypeError, UsageError):
    """argparse adds the flag's name to this, and the project's config its file's."""


class Command(NamedTuple):
    module: str
    add_arguments: Callable[[Parser], None]
    purpose: str
    more: str = ""

    @property
    def description(self) -> str:
        return f"{self.purpose[0].upper()}{self.purpose[1:]}. {self.more}".strip()


COMMANDS = {
    "run": Command(
        "run", _run, "measure a function or a suite, or with -m a sweep", "It is a Hydra application."
    ),
    "show": Command("show", _show, "print one result as a table"),
    "compare": Command("compare", _compare, "give a verdict on each case of two results"),
    "ab": Command("ab", _ab, "measure two sides or more in turns, and give a verdict"),
    "bisect": Command("bisect", _bisect, "find the commit behind a change"),
    "history": Command("history", _history, "measure a range of commits, and find its steps"),
    "report": Command("report", _report, "draw results as one HTML page", "It works offline."),
    "doctor": Command("doctor", _doctor, "check how fit this machine is for measuring"),
    "list": Command("listing", _list, "list benchmarks, stored results, suites and backends"),
    "new": Command("new", _new, "write a starter suite", "Its files are NAME.py and conf/suite/NAME.yaml."),
    "completion": Command(
        "completion",
        _completion,
        "print the completion script for bash, zsh or fish",
        'In bash or zsh: eval "$(benchctl completion SHELL)". In fish: benchctl completion fish | source.',
    ),
}
