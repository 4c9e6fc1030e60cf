"""Edits the arguments that a command was typed with, to make the command that benchctl suggests next."""

from collections.abc import Sequence

from benchctl.spec.overrides import Override


def without(arguments: Sequence[str], *flags: str) -> list[str]:
    """Leaves out these flags with their values, and also the result folder, which is taken."""
    return [
        word
        for word, before in zip(arguments, ["", *arguments], strict=False)
        if before not in flags
        and Override.parse(word).key not in (*flags, "out", "run.out", "resume", "run.resume")
    ]
