"""The one place where a result file's bytes become text."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchctl.common import limits
from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind, Notice

_CHUNK_BYTES = 1 << 20
_GZIP_MARK = b"\x1f\x8b"
_OTHER_PACKINGS = {
    b"PK\x03\x04": "zip",
    b"BZh91AY": "bzip2",
    b"\xfd7zXZ\x00": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"7z\xbc\xaf": "7z",
}
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


@dataclass(frozen=True)
class Text:
    content: str
    """With `\\n` for every line end, and no byte-order mark."""
    notices: tuple[Notice, ...] = ()
    is_cut_off: bool = False
    """Whether a gzip stream broke off. What came before the break is in `content`."""


def read_text(path: Path) -> Text:
    """Reads once from start to end, so `path` may be a pipe."""
    with _opened(path) as raw:
        data, is_cut_off = _unpacked(raw, path)
    for mark, packing in _OTHER_PACKINGS.items():
        if data.startswith(mark):
            raise UsageError(f"{path} is packed with {packing}; unpack it first (only gzip is read as it is)")
    import chardet  # Late: reading what benchctl wrote does not wait for it.

    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    content = io.TextIOWrapper(io.BytesIO(data), encoding or "utf-8", errors="replace").read()
    may_be_misspelt = encoding == "Windows-1252" and not content.isascii()
    return Text(content, (Kind.NOT_UTF_8(path=path),) if may_be_misspelt else (), is_cut_off)


@contextmanager
def plain_lines(path: Path) -> Iterator[Iterator[bytes]]:
    """The lines of a journal as benchctl wrote it, one at a time."""
    with _opened(path) as raw:
        if path.stat().st_size > limits.JOURNAL_BYTES:
            raise UsageError(f"{path} is larger than the limit of {limits.JOURNAL_BYTES / 1e9:g} GB")
        yield iter(partial(raw.readline, limits.FILE_BYTES), b"")


@contextmanager
def _opened(path: Path) -> Iterator["io.BufferedReader[io.FileIO]"]:
    try:
        with io.BufferedReader(io.FileIO(path), _CHUNK_BYTES) as raw:
            yield raw
    except (gzip.BadGzipFile, zlib.error) as error:
        raise UsageError(f"{path} is a damaged gzip file ({error})") from error
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from error


def _unpacked(raw: "io.BufferedReader[io.FileIO]", path: Path) -> tuple[bytearray, bool]:
    is_packed = raw.peek(2).startswith(_GZIP_MARK)
    too_large = UsageError(
        f"{path} {'unpacks to more' if is_packed else 'is larger'} than the limit of "
        f"{limits.FILE_BYTES / 1e6:g} MB; only a plain trials.ndjson may be larger"
    )
    if path.stat().st_size > limits.FILE_BYTES:
        raise too_large
    stream, data = gzip.GzipFile(fileobj=raw) if is_packed else raw, bytearray()
    try:
        while chunk := stream.read1(_CHUNK_BYTES):
            data += chunk
            if len(data) > limits.FILE_BYTES:
                raise too_large
    except EOFError:
        return data, True
    return data, False
