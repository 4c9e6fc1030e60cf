"""Every command's arguments. They are light to load, since completion reads them too."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, NoReturn

from benchctl.cli import flags
from benchctl.common.errors import UsageError

_WORD = "KEY=VALUE"
_MEASURING_USAGE = "[TARGET ...] [KEY=VALUE ...] [flags]"
_RANGE_USAGE = "[TARGET ...] GOOD..BAD [KEY=VALUE ...] [flags]"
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


class Parser(flags.SectionedParser):
    """Reports a mistake in one line, without the usage text."""

    def __init__(self, command: str) -> None:
        about = COMMANDS[command]
        super().__init__(
            f"benchctl {command}",
            usage=about.usage and f"benchctl {command} {about.usage}",
            description=about.description,
            epilog=f"example: benchctl {command} {_EXAMPLES[command]}".strip(),
            add_help=command != "run",
            allow_abbrev=False,
        )
        about.add_arguments(self)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def _run(parser: Parser) -> None:
    add = parser.add_argument
    add("operands", nargs="*", metavar=_WORD, help="what to measure, and any of the keys below")
    add("--help", "-h", action="store_true", help="show this, and a named suite's config")
    add("--multirun", "-m", action="store_true", help="run a separate job for each value of KEY=a,b")
    flags.add_selection(parser)
    flags.add_inputs(parser)
    flags.add_programs(parser)
    parser.begin_section("measuring a git revision")
    add("--rev", metavar="REV", help="measure a snapshot of this revision, and not the working tree")
    flags.add_building(parser)
    parser.begin_section("looking at Hydra's config")
    add("--cfg", "-c", choices=["job", "hydra", "all"], help="print the config and stop")
    add("--resolve", action="store_true", help="with --cfg, resolve interpolations")
    add("--package", "-p", metavar="KEY", help="with --cfg, print only this part")
    topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    add("--info", "-i", nargs="?", const="all", choices=topics, metavar="TOPIC", help="print Hydra's report")


def _show(parser: Parser) -> None:
    parser.add_argument("result", type=Path, help="a folder of run's or of ab's, or a file")
    parser.add_argument(
        "--baseline", metavar="AXIS=VALUE", help="add speed-ups over the cases with this value"
    )
    flags.add_metric(parser)
    flags.add_format(parser)
    flags.add_config_dir(parser)


def _compare(parser: Parser) -> None:
    add = parser.add_argument
    add("a", metavar="A", type=Path, help="the baseline: a folder or a file; or by itself, a folder of ab's")
    add("b", metavar="B", type=Path, nargs="?", help="the candidate")
    flags.add_config_dir(parser)
    flags.add_judging(parser)
    flags.add_ignore(parser)
    flags.add_rename(parser)
    flags.add_check_outputs(parser)
    flags.add_gate(parser)


def _ab(parser: Parser) -> None:
    add = parser.add_argument
    help_text = "what to measure, and keys as for run; two or more FILE.py:NAME are the sides"
    add("operands", nargs="*", metavar=_WORD, help=help_text)
    parser.begin_section("setting the sides apart (A is the baseline, and B the candidate)")
    for side in "AB":
        flag, repeated = f"--{side.lower()}", {"action": "append", "default": []}
        add(flag, **repeated, metavar=_WORD, help=f"a key or target for {side} alone")
        add(f"{flag}-rev", metavar="REV", help=f"{side}'s git revision (default: the working tree)")
        add(f"{flag}-python", metavar="EXE", help=f"{side}'s interpreter (default: that of --python)")
        add(f"{flag}-with", **repeated, metavar="REQUIREMENT", help=f"install a package for {side} alone")
        add(
            f"{flag}-env",
            **repeated,
            type=flags.variable,
            metavar="VAR=VALUE",
            help=f"set a variable for {side}",
        )
    add("--sides", metavar=_WORD, help="make a side for each of several values, as in block=32,64,128")
    flags.add_building(parser)
    flags.add_selection(parser)
    flags.add_judging(parser)
    flags.add_ignore(parser)
    add("--profile", action="store_true", help="also name the functions or kernels that changed")
    flags.add_gate(parser)
    flags.add_timing(parser)
    add("--jobs", metavar="N|auto", help="measure this many cases at once, each on cores of its own")
    add("--shard", metavar="I/N", help="measure the I-th of N parts; compare FOLDER judges them together")
    add("--shards", type=int, metavar="N", help="measure N parts, each as a job of hydra/launcher=, and wait")
    parser.begin_section("checking that the sides compute the same")
    flags.add_inputs(parser)
    add("--inputs-as-given", action="store_true", help="do not also check negated and scaled inputs")
    flags.add_check_outputs(parser)
    add("--rtol", type=float, metavar="R", help="the error that an output may have, as a share of its value")
    add("--atol", type=float, metavar="A", help="the absolute error that it may have besides")
    flags.add_programs(parser)


def _bisect(parser: Parser) -> None:
    help_text = "what to measure, keys as for run, and the range of commits, as in v1.0..main"
    parser.add_argument("operands", nargs="*", metavar=_WORD, help=help_text)
    flags.add_selection(parser)
    flags.add_building(parser)
    flags.add_judging(parser)
    flags.add_timing(parser)
    flags.add_programs(parser)


def _history(parser: Parser) -> None:
    help_text = "measure at most this many commits of the range, evenly spaced (default: 50)"
    parser.add_argument("--steps", type=int, default=50, metavar="N", help=help_text)
    _bisect(parser)


def _report(parser: Parser) -> None:
    add = parser.add_argument
    add("results", metavar="RESULT", type=Path, nargs="+", help="later ones are compared with the first")
    add(
        "-o",
        "--output",
        metavar="FILE.html",
        type=Path,
        default=Path("report.html"),
        help="the page to write (default: report.html)",
    )
    add("--x", metavar="AXIS", help="the axis or metric that is the size (default: the likeliest)")
    add(
        "--series",
        metavar="AXIS",
        help="draw a line for each value of this axis (default: backends and variants)",
    )
    flags.add_rename(parser)
    flags.add_threshold(parser)
    flags.add_ignore(parser)
    flags.add_config_dir(parser)


def _doctor(parser: Parser) -> None:
    parser.add_argument(
        "--budget", default="5s", metavar="TIME", help="how long to measure for (default: 5s)"
    )


def _new(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", help="letters, digits, _ and -")


def _completion(parser: Parser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"])


def _list(parser: Parser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="FILE.py|FOLDER", help="name only the benchmarks or results there"
    )
    parser.add_argument("--cmd", action="append", default=[], metavar="CMD", help="or those in this program")
    flags.add_harness(parser)
    flags.add_name_filter(parser)
    flags.add_python(parser)
    flags.add_config_dir(parser)


class Command(NamedTuple):
    module: str
    add_arguments: Callable[[Parser], None]
    purpose: str
    more: str = ""
    usage: str | None = None
    """This takes the place of argparse's own line, where that would list dozens of flags."""

    @property
    def description(self) -> str:
        return f"{self.purpose[0].upper()}{self.purpose[1:]}. {self.more}".strip()


COMMANDS = {
    "ab": Command(
        "ab",
        _ab,
        "measure two versions or more in turns, and say which is faster",
        "With no arguments, it compares your branch with the one that it will be merged into.",
        _MEASURING_USAGE,
    ),
    "run": Command(
        "run",
        _run,
        "measure one version, and store the result",
        "It is a Hydra application, so -m sweeps over keys.",
        _MEASURING_USAGE,
    ),
    "show": Command("show", _show, "print a stored result as a table"),
    "compare": Command(
        "compare", _compare, "give a verdict on each case of two stored results", "", "A [B] [flags]"
    ),
    "bisect": Command("bisect", _bisect, "find the commit behind a change", "", _RANGE_USAGE),
    "history": Command(
        "history", _history, "measure a range of commits, and find where it changed", "", _RANGE_USAGE
    ),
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
