"""Makes a project's pytest options fit a worker. docs/guides/from-pytest.md gives the reasons."""

import os
from collections.abc import Sequence
from typing import Any

from benchctl.common.notices import Kind, Notice
from benchctl.worker.sources.pytest_failures import TRACEBACK_OPTIONS

ARGUMENTS = (
    "--capture=no",  # What pytest has captured is lost in a crash, whose cause it would have told.
    *("-W", "ignore::pytest.PytestWarning"),  # Every worker would repeat the same warnings.
)

_AS_A_BENCHMARK_RUN = {
    **dict.fromkeys(("benchmark_only", "benchmark_enable", "codspeed"), True),
    **dict.fromkeys(("benchmark_skip", "benchmark_disable"), False),
}
_ONE_TEST_AT_A_TIME = {
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "continue_on_collection_errors": True,
    "maxfail": 0,
    "lf": False,
    "stepwise": False,
    "xmlpath": None,
}
# Each worker would store or judge its own few samples.
_STORING = (
    *("benchmark_save", "benchmark_autosave", "benchmark_json", "benchmark_histogram"),
    *("benchmark_compare", "benchmark_compare_fail", "benchmark_cprofile", "benchmark_cprofile_dump"),
)
_TIMING_FLAGS = (
    *("--benchmark-min-", "--benchmark-max-", "--benchmark-warmup", "--benchmark-calibration"),
    *("--benchmark-precision", "--benchmark-confidence", "--benchmark-timer", "--benchmark-disable"),
    *("--benchmark-skip", "--codspeed-"),
)


def adjust_early(config: Any, scratch: str) -> None:
    """pytest reads these options before it has loaded any conftest.py."""
    vars(config.known_args_namespace).update(cov_source=[], capture="no")
    config._inicache["cache_dir"] = os.path.join(scratch, "pytest")


def adjust(config: Any, words: Sequence[str], scratch: str) -> list[Notice]:
    """Returns a warning for the options that were given and have no effect."""
    options = vars(config.option)
    unused = [
        f"--{name.replace('_', '-')}" for name in (*_STORING, "benchmark_disable_gc") if options.get(name)
    ]
    unused += [word.partition("=")[0] for word in words if word.startswith(_TIMING_FLAGS)]
    options |= dict.fromkeys(_STORING) | _AS_A_BENCHMARK_RUN | _ONE_TEST_AT_A_TIME | TRACEBACK_OPTIONS
    options |= {"benchmark_histogram": [], "benchmark_cprofile_dump": []}
    options["benchmark_storage"] = f"file://{os.path.join(scratch, 'pytest-benchmark')}"
    is_typed = any(word.startswith("-m") for word in words)
    if not is_typed and any(word in options["markexpr"] for word in ("bench", "codspeed")):
        options["markexpr"] = ""  # An option like -m "not benchmark" is for the ordinary tests.
    return [Kind.OPTIONS_UNUSED(options=", ".join(dict.fromkeys(unused)))] if unused else []


def shows_prints(words: Sequence[str]) -> bool:
    return "-s" in words or "--capture=no" in words
