"""What can be known of a suite's `_target_` by reading its file. Only a worker imports it."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchctl.spec.targets import CallableTarget


@dataclass(frozen=True)
class Definition:
    is_class: bool
    arguments: dict[str, str | None]
    """Each argument has its default, as source text."""
    text_arguments: frozenset[str] = frozenset()
    """These are annotated as `str`, so a value such as 1.10 must not become a number."""
    is_module: bool = False
    """The class is a torch module, and no workload."""


def source_file(target: CallableTarget, import_paths: Sequence[str]) -> Path | None:
    """Returns None for a file that is missing, and for a module that lies outside `import_paths`."""
    place = target.place
    if target.is_file:
        return Path(place).resolve() if Path(place).is_file() else None
    stem = Path(*place.split("."))
    files = (Path(root, name) for root in import_paths for name in (stem / "__init__.py", f"{stem}.py"))
    return next((file.parent.resolve() / file.name for file in files if file.is_file()), None)


def definitions(file: Path | None) -> dict[str, Definition]:
    """Returns the functions and classes that the file defines. If it is broken, a worker will say how."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(file.read_bytes() if file else b"")
    except (OSError, SyntaxError, ValueError):
        return {}
    by_name: dict[str, Definition] = {}
    for node in _statements(module):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            by_name[node.name] = Definition(False, _arguments(node.args), _text_arguments(node.args))
        elif isinstance(node, ast.ClassDef):
            by_name[node.name] = Definition(
                True, _fields(node, by_name), _text_arguments(node), _is_module(node, by_name)
            )
    return by_name


def definition_of(target: CallableTarget, file: Path | None) -> Definition | None:
    return definitions(file).get(target.name)


def _statements(parent: ast.AST) -> Iterator[ast.AST]:
    """Yields the top-level statements, and those under an `if`, a `try` or a `with`."""
    for node in ast.iter_child_nodes(parent):
        yield node
        if isinstance(node, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            yield from _statements(node)


def _arguments(listed: ast.arguments) -> dict[str, str | None]:
    positional = [*listed.posonlyargs, *listed.args]
    defaults = [*[None] * (len(positional) - len(listed.defaults)), *listed.defaults, *listed.kw_defaults]
    pairs = zip([*positional, *listed.kwonlyargs], defaults, strict=True)
    return {argument.arg: ast.unparse(default) if default else None for argument, default in pairs}


def _text_arguments(parent: ast.AST) -> frozenset[str]:
    return frozenset(
        node.arg if isinstance(node, ast.arg) else ast.unparse(node.target)
        for node in ast.walk(parent)
        if isinstance(node, ast.arg | ast.AnnAssign)
        and node.annotation
        and set(re.findall(r"\w+", ast.unparse(node.annotation))) - {"Optional", "None", "typing"} == {"str"}
    )


def _is_module(node: ast.ClassDef, known: dict[str, Definition]) -> bool:
    methods = {member.name for member in node.body if isinstance(member, ast.FunctionDef)}
    has_module_base = any(known[base].is_module for base in map(ast.unparse, node.bases) if base in known)
    return "run" not in methods and ("forward" in methods or has_module_base)


def _fields(node: ast.ClassDef, known: dict[str, Definition]) -> dict[str, str | None]:
    fields: dict[str, str | None] = {}
    for base in map(ast.unparse, reversed(node.bases)):
        fields |= known[base].arguments if base in known else {}
    for member in node.body:
        if isinstance(member, ast.FunctionDef) and member.name == "__init__":
            return dict(list(_arguments(member.args).items())[1:])
        if isinstance(member, ast.AnnAssign) and "ClassVar" not in ast.unparse(member.annotation):
            fields[ast.unparse(member.target)] = ast.unparse(member.value) if member.value else None
    return fields
