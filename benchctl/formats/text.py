"""Turns a result file's bytes into text. Every format is read through here, so all accept the same files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

from benchctl.common import limits
from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind, Notice

# Files are read in chunks, so that one past the limit is refused before it fills the memory.
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Text:
    content: str
    """The content has `\\n` for every line end, and no byte-order mark."""
    notices: tuple[Notice, ...] = ()
    is_cut_off: bool = False
    """This is true if a compressed file ended early. `content` then holds what came before the cut."""


def read_text(path: Path) -> Text:
    """Unpacks and decodes a file. It reads the file once from start to end, so `path` may be a pipe."""
    stored = io.BytesIO()
    with _opened(path) as file:
        if path.stat().st_size > limits.FILE_BYTES:
            raise _too_large(path, "is larger")
        _copy_within_limit(file, stored, _too_large(path, "is larger"))
    stored.seek(0)
    data, is_cut_off = _unpacked(stored, path)
    content, notices = _decoded(data, path)
    return Text(content, notices, is_cut_off)


@contextmanager
def plain_lines(path: Path) -> Iterator[Iterator[bytes]]:
    """Yields the lines of a journal as benchctl wrote it, without holding the whole file in memory."""
    with _opened(path) as file:
        if path.stat().st_size > limits.JOURNAL_BYTES:
            raise UsageError(f"{path} is larger than the limit of {limits.JOURNAL_BYTES / 1e9:g} GB")
        yield iter(partial(file.readline, limits.FILE_BYTES), b"")


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedIOBase]:
    try:
        with io.BufferedReader(io.FileIO(path), _CHUNK_BYTES) as file:
            yield file
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from error


def _unpacked(stored: io.BytesIO, path: Path) -> tuple[bytes, bool]:
    """Returns the uncompressed bytes, and whether the compressed stream ended early.

    xopen is given bytes in memory, because it would trust a path's extension over the content.
    """
    from xopen import xopen  # The import is late, so that commands that read no file start sooner.

    unpacked = io.BytesIO()
    with cast(io.BufferedIOBase, xopen(stored, "rb", threads=0)) as stream:
        try:
            _copy_within_limit(stream, unpacked, _too_large(path, "unpacks to more"))
        except EOFError:
            _copy_up_to_cut(stream, unpacked)
            return unpacked.getvalue(), True
        except (UsageError, MemoryError):
            raise
        except Exception as error:  # Each of xopen's decompressors has its own class of error.
            raise UsageError(f"{path} is a damaged compressed file ({error})") from error
    return unpacked.getvalue(), False


def _copy_within_limit(source: io.BufferedIOBase, target: io.BytesIO, too_large: UsageError) -> None:
    while chunk := source.read1(_CHUNK_BYTES):
        target.write(chunk)
        if target.tell() > limits.FILE_BYTES:
            raise too_large


def _copy_up_to_cut(source: io.BufferedIOBase, target: io.BytesIO) -> None:
    """Reads the last chunk of a cut-off stream again, because a read that meets the cut returns nothing."""
    lost_bytes = source.tell() - target.tell()
    if lost_bytes > 0:
        source.seek(target.tell())
        with suppress(EOFError):
            target.write(source.read1(lost_bytes - 1))
            # The last byte is read alone, because reading it also reads the checksum, which may be cut.
            target.write(source.read1(1))


def _too_large(path: Path, excess: str) -> UsageError:
    return UsageError(
        f"{path} {excess} than the limit of {limits.FILE_BYTES / 1e6:g} MB; "
        "only a plain trials.ndjson may be larger"
    )


def _decoded(data: bytes, path: Path) -> tuple[str, tuple[Notice, ...]]:
    import chardet  # The import is late, so that commands that read no file start sooner.

    # A result has too few accented letters to tell one code page from another. Given a free choice,
    # chardet misspells the names in most Windows-1252 files, so it is held to what the manual promises.
    detected = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"),
    )
    if detected["mime_type"] in ("application/zip", "application/x-7z-compressed"):
        raise UsageError(f"{path} is an archive ({detected['mime_type']}); unpack it first")
    # chardet names no encoding for a log with many control characters, or a file that a crash left
    # padded with zeros. Both can hold whole results.
    encoding = detected["encoding"] or "utf-8"
    content = io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace").read()
    may_be_misspelt = encoding == "Windows-1252" and not content.isascii()
    return content, (Kind.NOT_UTF_8(path=path),) if may_be_misspelt else ()
