"""The flags that several commands share."""

import argparse
import math
from typing import Any

from benchctl.common.errors import UsageError
from benchctl.common.harness_output import HARNESS_NAMES


class SectionedParser(argparse.ArgumentParser):
    """Knows its flags by name, and lists them by task in its help."""

    def __init__(self, program: str, **options: Any) -> None:
        self.flags: dict[str, argparse.Action] = {}
        self._section: Any = None
        super().__init__(program, **options)

    def add_argument(self, *names: str, **options: Any) -> argparse.Action:
        add = self._section.add_argument if self._section else super().add_argument
        action: argparse.Action = add(*names, **options)
        self.flags |= dict.fromkeys(action.option_strings, action)
        return action

    def begin_section(self, title: str) -> None:
        """The help lists the flags that follow under this title."""
        self._section = self.add_argument_group(title)


def add_selection(parser: SectionedParser) -> None:
    parser.begin_section("choosing what to measure")
    add_name_filter(parser)
    help_text = "measure only this case, as in n=10,kind=a; may be repeated"
    parser.add_argument("--case", action="append", default=[], metavar="CASE", help=help_text)
    add_python(parser)
    add_config_dir(parser)


def add_programs(parser: SectionedParser) -> None:
    add = parser.add_argument
    parser.begin_section("timing a program")
    add("--cmd", action="append", default=[], metavar="CMD", help="the program; {axis} takes an axis' value")
    add("--prepare", metavar="CMD", help="run this before each run of the program, untimed")
    add("--shell", action="store_true", help="run the program by sh, for pipes and the like")
    add_harness(parser)
    add("--read", action="append", default=[], metavar="NAME=REGEX", help="compare a figure that it prints")
    add("--allow-exit", metavar="CODES", help="exit codes that are no failure, as in 1,2")


def add_building(parser: SectionedParser) -> None:
    add = parser.add_argument
    add("--build", metavar="CMD", help="a shell command that builds a revision, in place of pip")
    help_text = "whose benchmark files a revision runs: the working tree's, or its own"
    add("--benchmarks-from", choices=["tree", "revision"], help=help_text)


def add_harness(parser: SectionedParser) -> None:
    help_text = "the library with which the program times itself (default: as recognised)"
    parser.add_argument("--harness", choices=[*HARNESS_NAMES, "none"], help=help_text)


def add_inputs(parser: SectionedParser) -> None:
    help_text = "a function that returns the arguments, anew for each call; ab then verifies the outputs"
    parser.add_argument("--inputs", metavar="FILE.py:NAME", help=help_text)


def add_timing(parser: SectionedParser) -> None:
    add = parser.add_argument
    parser.begin_section("spending the time")
    help_text = "the time for all cases together; each stops once its verdict is known (default: 5s a case)"
    add("--max-time", metavar="TIME", help=help_text)
    add("--budget", metavar="TIME", help="measure every case for this long, even once its verdict is known")
    add("--all", action="store_true", help="also measure the cases that a change of revision cannot reach")


def add_name_filter(parser: SectionedParser) -> None:
    parser.add_argument("-k", metavar="EXPR", help="choose benchmarks by name, as in 'parse and not slow'")


def add_python(parser: SectionedParser) -> None:
    help_text = "an interpreter or environment (default: the active one, then .venv, then benchctl's own)"
    parser.add_argument("--python", metavar="PATH", help=help_text)


def variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError("write NAME=VALUE")
    return name, value


def add_judging(parser: SectionedParser) -> None:
    parser.begin_section("judging and showing the result")
    add_threshold(parser)
    add_metric(parser)
    help_text = "which way the metric is better (default: higher for rates, and otherwise lower)"
    parser.add_argument("--better", choices=["lower", "higher"], help=help_text)
    add_format(parser)


def add_gate(parser: SectionedParser) -> None:
    add = parser.add_argument
    parser.begin_section("failing a CI job")
    help_text = "exit 1 if a case is slower, breaks in B, or could not be compared"
    add("--fail-on-regression", action="store_true", help=help_text)
    add("--strict", action="store_true", help="the same, and also if a case is unclear, or missing in B")
    add("--memory-threshold", type=percentage, metavar="P", help="exit 1 if memory grew by more, as in 10%%")


def add_check_outputs(parser: SectionedParser) -> None:
    help_text = "fail a case whose sides return different outputs"
    parser.add_argument("--check-outputs", action="store_true", default=None, help=help_text)


def add_ignore(parser: SectionedParser) -> None:
    help_text = "pair cases although they differ in this axis"
    parser.add_argument("--ignore", action="append", default=[], metavar="AXIS", help=help_text)


def add_threshold(parser: SectionedParser) -> None:
    help_text = "the least change that matters (default: 2%%)"
    parser.add_argument("--threshold", type=percentage, metavar="P", help=help_text)


def add_rename(parser: SectionedParser) -> None:
    help_text = "read OLD in A's names as NEW"
    parser.add_argument(
        "--rename", nargs=2, action="append", default=[], metavar=("OLD", "NEW"), help=help_text
    )


def add_format(parser: SectionedParser) -> None:
    choices = ["table", "json", "markdown", "csv"]
    parser.add_argument("--format", choices=choices, default="table", help="how to print it (default: table)")


def add_metric(parser: SectionedParser) -> None:
    help_text = (
        "seconds (the default), first_call_seconds, peak_extra_bytes, or one of the workload's metrics"
    )
    parser.add_argument("--metric", metavar="NAME", help=help_text)


def add_config_dir(parser: SectionedParser) -> None:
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
