"""Reads which names a Python file defines, without running it.

A folder also holds scripts and libraries, which must not be imported for nothing. The outline only says
whether a file is worth showing to a tool. Which benchmarks it holds is for that tool to say.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple


class Outline(NamedTuple):
    top_level: list[str]
    """These are the file's own functions and classes."""
    functions: set[str]
    """These are all functions and methods, at any depth."""
    imported: set[str]
    mentioned: set[str]
    """These are the names of all arguments and attributes."""
    has_subclass: bool


@cache
def outline_of(file: str) -> Outline:
    try:
        with open(file, "rb") as stream:
            source = stream.read()
    except OSError:  # The file may be a link that leads nowhere.
        source = b""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source)
    except (SyntaxError, ValueError):  # Its tool must still get the file, so that the error is reported.
        text = source.decode("latin-1")
        names = re.findall(r"\b(?:def|class) +(\w+)", text)
        return Outline(names, set(names), set(), set(re.findall(r"\w+", text)), False)
    functions, imported, mentioned, has_subclass = set(), set(), set(), False
    for node in ast.walk(module):
        match node:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                functions.add(name)
            case ast.ClassDef(bases=bases):
                has_subclass |= bool(bases)
            case ast.Attribute(attr=name) | ast.arg(arg=name):
                mentioned.add(name)
            case ast.alias(name, alias):
                imported.add(alias or name)
    return Outline(list(dict.fromkeys(_top_level(module))), functions, imported, mentioned, has_subclass)


def _top_level(node: ast.AST) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield child.name
        elif not isinstance(child, ast.expr):  # A definition may stand under an `if` or a `try`.
            yield from _top_level(child)
