"""What `run` and `ab` are to measure, from their operands and flags."""

from argparse import Namespace
from collections.abc import Sequence

from benchctl.common.errors import UsageError
from benchctl.spec.overrides import Override
from benchctl.spec.shorthand import Command, Word, parse_word, suite_keys


def words_of(options: Namespace) -> list[Word]:
    if (options.prepare or options.shell) and not options.cmd:
        raise UsageError("--prepare and --shell go with --cmd")
    keys = suite_keys(select=options.k, cases=options.case, prepare=options.prepare, shell=options.shell)
    return [*map(Command, options.cmd), *map(parse_word, options.overrides), *keys]


def without(arguments: Sequence[str], *flags: str) -> list[str]:
    """For a command to suggest: less these flags and their values, and less the folder, which is taken."""
    return [
        word
        for word, before in zip(arguments, ["", *arguments], strict=False)
        if before not in flags and Override.parse(word).key not in (*flags, "out", "run.out")
    ]
