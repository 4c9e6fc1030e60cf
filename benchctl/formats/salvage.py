"""Finds the JSON in text that went through a log, a clipboard or a crash."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from benchctl.storage.nesting import STRING, TooDeep, check_nesting

_decode = json.JSONDecoder().raw_decode
# Every result is an object, or a list of them. `[INFO]`, `[1/3]` and `{name}` in a log are neither.
_START = re.compile(r'\{\s*+(?:"|\Z)|\[\s*+(?:\{\s*+(?:"|\Z)|\Z)|\[{64}|(?<=\n)\{(?=\n[^{]*+\Z)')
_KEY = re.compile(r'"\s*:')
_MORE_JSON = re.compile(r'"\s*:|[}\]]\s*[}\]]')
_SPACE = re.compile(r"\s*")
_DECORATION = re.compile(
    # A terminal's colours are escape sequences.
    r"\x1b\[[0-9;?]*[A-Za-z]"
    # A second file that was appended brings its byte-order mark.
    r"|\ufeff(?=[\[{])"
    # A line of a CI log may begin with the job and the step, and then has the time.
    r"|^(?:[^\t\n]*+\t[^\t\n]*+\t)?\ufeff?"
    r"\[?\d{4}-\d\d-\d\d[T ][\d:.,]++(?:Z|[+-][\d:]+)?\]?(?= |$)"
    # `cat -n` numbers each line.
    r"|^ *+\d++\t",
    re.MULTILINE,
)
_NEAR_JSON = re.compile(
    # Strings and ordinary JSON are matched in long runs, so that nothing inside a string is repaired.
    rf'(?P<valid>(?:{STRING}?|[^",%ni\u00a0-]++|,(?!\s*+[}}\]])|(?!-?(?:nan|inf)\b)[ni-])++)'
    # Trailing commas and no-break spaces are dropped, and so is the % in old Google Benchmark's `"rms": 12%`.
    r"|(?P<stray>,(?=\s*+[}\]])|\u00a0|(?<=\d)%(?=\s*+[,}]))"
    # C prints numbers that are not finite as nan and inf, which json does not read.
    r"|(?<=: )(?P<nan>-?(?:nan|inf)\b)"
)


@dataclass(frozen=True, slots=True)
class Piece:
    """A piece is one top-level JSON value, or what is left of one."""

    text: str
    line: int
    state: Literal["whole", "cut off", "damaged"] = "whole"
    problem: str = ""
    """For a damaged piece, this says where and how it is damaged."""


def pieces_in(text: str) -> Iterator[Piece]:
    """Yields the JSON values in `text`, or raises TooDeep. Repairs keep every line, so line numbers hold."""
    try:
        if _is_one_value(text):
            yield Piece(text, 1)
        else:
            yield from _scan(_NEAR_JSON.sub(_repaired, undecorated(text)))
    except RecursionError:
        raise TooDeep from None


def undecorated(text: str) -> str:
    return _DECORATION.sub("", text)


def _is_one_value(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    check_nesting(text)
    return True


def _repaired(match: re.Match[str]) -> str:
    return {"valid": match[0], "stray": " ", "nan": "NaN"}[str(match.lastgroup)]


def _scan(text: str) -> Iterator[Piece]:
    position, line = 0, 1
    while position < len(text):
        match = _START.search(text, position)
        start = match.start() if match else len(text)
        if stray := _stray_members(text, position, start):
            stray_line = line + text.count("\n", position, stray.start())
            yield Piece(text[position:start], stray_line, "damaged", f"line {stray_line} is not JSON")
        if not match:
            return
        line += text.count("\n", position, start)
        piece, position = _piece_at(text, start, line)
        yield piece
        line += text.count("\n", start, position)


def _stray_members(text: str, start: int, end: int) -> re.Match[str] | None:
    """Finds keys outside any object, which are the rest of a record whose beginning is lost."""
    return _KEY.search(text, start, end) if text.find("}", start, end) >= 0 else None


def _piece_at(text: str, start: int, line: int) -> tuple[Piece, int]:
    try:
        end = _decode(text, start)[1]
    except json.JSONDecodeError as error:
        # If no JSON follows the fault, the file was cut off there, and the rest is a log or a crash's
        # message.
        if not _MORE_JSON.search(text, error.pos):
            return Piece(text[start : error.pos], line, "cut off"), len(text)
        end = _line_end(text, error.pos)
        near = text[error.pos : min(end, error.pos + 30)]
        problem = f"line {error.lineno} is not JSON at column {error.colno}, {near!r}"
        return Piece(text[start:end], line, "damaged", problem), end
    except ValueError:
        return Piece(text[start:], line, "damaged", "a number in it has thousands of digits"), len(text)
    check_nesting(text[start:end])
    return Piece(text[start:end], line), end


def _line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end


def whole_records(cut_off: str) -> str:
    """Returns a cut-off document, closed after its last whole record.

    Records are the items of the top-level list, or of a list or object directly under the top-level object.
    Part of a record is never kept, because it could lack its unit or half of its samples.
    """
    try:
        closed = json.dumps(_whole_members(cut_off, 0, levels=2 if cut_off.startswith("{") else 1))
    except RecursionError:
        raise TooDeep from None
    check_nesting(closed)
    return closed


def _whole_members(text: str, start: int, levels: int) -> Any:
    is_object, members = text[start] == "{", list[tuple[Any, Any]]()
    position = start
    with suppress(ValueError):
        while text[position : position + 1] in ("{", "[", ","):
            key, position = None, _after_space(text, position + 1)
            if is_object:
                key, position = _decode(text, position)
                position = _after_space(text, _after_space(text, position) + 1)
            try:
                value, end = _decode(text, position)
            except ValueError:
                if levels > 1 and text.startswith(("{", "["), position):
                    members.append((key, _whole_members(text, position, levels - 1)))
                break
            position = _after_space(text, end)
            if isinstance(value, int | float) and not text.startswith(",", position):
                break  # The cut may have taken some of the number's digits.
            members.append((key, value))
    return dict(members) if is_object else [value for _, value in members]


def _after_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position
