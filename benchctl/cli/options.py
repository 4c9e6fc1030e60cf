"""The argument parser, and the options that several commands share."""

import argparse
import math
from typing import NoReturn

from benchctl.errors import UsageError


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, without the usage text."""

    def __init__(self, command: str, description: str, add_help: bool = True) -> None:
        super().__init__(
            f"benchctl {command}", description=description, add_help=add_help, allow_abbrev=False
        )

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def add_config_dir(parser: Parser) -> None:
    parser.add_argument(
        "--config-dir", "-cd", metavar="DIR", help="a config folder with suite/NAME.yaml, besides ./conf"
    )


def add_output_options(parser: Parser) -> None:
    parser.add_argument("--format", choices=["table", "json", "markdown", "csv"], default="table")
    parser.add_argument(
        "--metric",
        metavar="NAME",
        help="seconds (the default), first_call_seconds, peak_extra_bytes, or one of the workload's metrics",
    )


def percentage(text: str) -> float:
    """The sign is required: 0.05 could mean 5% as well as 0.05%, and a gate must not guess."""
    try:
        share = float(text.removesuffix("%")) / 100
    except ValueError:
        share = math.nan
    if not 0 <= share < math.inf or not (text.endswith("%") or share == 0):
        raise argparse.ArgumentTypeError(f"write a percentage such as 2%, not {text!r}")
    return share
