"""Edits the arguments that a command was typed with, to make the command that benchctl suggests next."""

from collections.abc import Sequence
from itertools import islice

from benchctl.spec.overrides import Override

SWITCHES = (
    "--all",
    "--check-outputs",
    "--fail-on-regression",
    "--inputs-as-given",
    "--profile",
    "--shell",
    "--strict",
)
"""These are the flags of `ab` that take no value."""
_FOLDER_KEYS = ("out", "run.out", "resume", "run.resume")


def without(arguments: Sequence[str], *flags: str) -> list[str]:
    """Leaves out these flags with their values, and also the result folder, which is taken."""
    kept, words = list[str](), iter(arguments)
    for word in words:
        takes_next = word not in SWITCHES and (
            "=" not in word if word.startswith("--") else word in ("-k", "-cd")
        )
        value = list(islice(words, takes_next))
        if Override.parse(word).key not in (*flags, *(_FOLDER_KEYS if "=" in word else ())):
            kept += [word, *value]
    return kept
