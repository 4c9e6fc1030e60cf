"""Leaves samples in a large journal until they are needed. They are most of its bytes, and few are used."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from benchctl.common.errors import UsageError
from benchctl.spec.validation import Time

Samples = tuple[Time, ...]


class _Line(msgspec.Struct):
    samples: Samples | None


class StoredSamples(Sequence[float]):
    """Reads one line's samples on demand. A journal only grows, so the line's offset stays valid."""

    __slots__ = ("line_number", "offset", "path")

    def __init__(self, path: Path, offset: int, line_number: int) -> None:
        self.path, self.offset, self.line_number = path, offset, line_number

    def __len__(self) -> int:
        return len(_fetched(self))

    def __getitem__(self, index: Any) -> Any:
        return _fetched(self)[index]

    def __iter__(self) -> Iterator[float]:
        return iter(_fetched(self))


# A trial's samples are asked for several times in a row. The cache is bounded, so that the memory is too.
@lru_cache(maxsize=256)
def _fetched(stored: StoredSamples) -> Samples:
    try:
        with stored.path.open("rb") as journal:
            journal.seek(stored.offset)
            return msgspec.json.decode(journal.readline(), type=_Line).samples or ()
    except OSError as error:
        raise UsageError(f"cannot read {stored.path}: {error.strerror or error}") from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UsageError(f"{stored.path} is damaged in line {stored.line_number} ({error})") from error
