"""Words and commands as they are typed into this system's shell."""

import re
import shlex
import sys
from collections.abc import Iterable


def quote(word: str) -> str:
    """On Windows, in the double quotes that cmd and PowerShell both read."""
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w%+=:./\\~-]+", word):
        return word
    # Backslashes escape only before a quote, and a quote is doubled.
    return '"' + re.sub(r'(\\*)"', r'\1\1""', word) + "\\" * (len(word) - len(word.rstrip("\\"))) + '"'


def join(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))
