"""Parses a revision's Python files, which may be broken or of another age."""

import ast
import warnings


def parsed_module(text: bytes) -> ast.Module | None:
    """Returns None for what is no Python. The file's own warnings are not benchctl's to print."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return None
