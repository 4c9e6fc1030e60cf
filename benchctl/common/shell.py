"""Quotes arguments and commands as they would be typed into this system's shell."""

import re
import shlex
import sys
from collections.abc import Iterable


def quote(word: str) -> str:
    """Uses double quotes on Windows, because cmd and PowerShell both read those."""
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w%+=:./\\~-]+", word):
        return word
    # Backslashes escape only before a quote, and a quote is doubled.
    escaped = re.sub(r'(\\*)"', r'\1\1""', word)
    trailing_backslashes = word[len(word.rstrip("\\")) :]
    return f'"{escaped}{trailing_backslashes}"'


def join(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))
