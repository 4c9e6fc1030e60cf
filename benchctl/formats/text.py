"""The one place where a result file's bytes become text."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from benchctl.errors import UsageError


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """UTF-8, or UTF-16 as PowerShell's `>` writes it."""
    try:
        with path.open("rb") as raw:
            yield io.TextIOWrapper(raw, encoding=_encoding(raw.peek(2)[:2]))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from error
    except UnicodeError as error:
        raise UsageError(f"cannot read {path}: it is neither UTF-8 nor UTF-16 text") from error


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def _encoding(start: bytes) -> str:
    if start in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return "utf-16"
    # Without a mark, the zero half of the first character gives it away.
    return {0: "utf-16-be", 1: "utf-16-le"}.get(start.find(0), "utf-8-sig")
