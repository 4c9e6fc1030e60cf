"""Finds what the names of several cases have in common."""

import re
from collections.abc import Collection


def shared_ends(names: Collection[str]) -> tuple[str, str]:
    """Returns the whole words with which all names begin and end. Each name keeps at least one word."""
    tokenised = [re.findall(r"[^\W_]+|.", name, re.DOTALL) for name in set(names)]
    spare = min(map(len, tokenised)) - 1

    def is_shared(position: int) -> bool:
        return len({tokens[position] for tokens in tokenised}) == 1

    start = end = 0
    while start < spare and is_shared(start):
        start += 1
    while start + end < spare and is_shared(-1 - end):
        end += 1
    first = tokenised[0]
    return "".join(first[:start]), "".join(first[len(first) - end :])
