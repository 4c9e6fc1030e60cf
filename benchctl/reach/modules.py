"""Tells in which functions two versions of a Python file differ, or that they differ outside functions."""

import ast
import re
from collections.abc import Iterator

from benchctl.sides.syntax import parsed_module

Function = ast.FunctionDef | ast.AsyncFunctionDef

# Build tools write the version and the commit into a file of their own, under names such as these.
_STAMP = re.compile(
    r"(^|_)(version|commit|revision|sha|date|timestamp)(_(tuple|info|json|id|hash))?_*$", re.I
)
# Python, pytest and asv call a module's functions of these names without any code mentioning them.
_CALLED_UNASKED = re.compile(r"__\w+__|(setup|teardown|pytest)\w*", re.IGNORECASE)


def changed_definitions(old: bytes, new: bytes, is_generated: bool) -> set[str] | None:
    """Returns names such as `Lexer.next`, or None if importing the file may itself do something else.

    Comments and layout are no change. In a file that the build has generated, a version counts as a
    definition, so that it matters only to the code that uses it.
    """
    if not ((before := parsed_module(old)) and (after := parsed_module(new))):
        return None
    changed = _idle_functions(before, after) | _idle_functions(after, before)
    contents = []
    for module in (before, after):
        module.body = [
            node for node in module.body if not (isinstance(node, Function) and node.name in changed)
        ]
        contents.append(_take_out_contents(module, is_generated))
    if ast.dump(before) != ast.dump(after):
        return None
    return changed | {name for name, content in contents[0].items() if content != contents[1][name]}


def statements_in(node: ast.AST, classes: tuple[ast.ClassDef, ...] = ()) -> Iterator[tuple[ast.stmt, str]]:
    """Yields each statement that runs on import, with the prefix that its classes give to a name."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child, "".join(f"{outer.name}." for outer in classes)
        if not isinstance(child, Function | ast.expr):
            yield from statements_in(child, (*classes, child) if isinstance(child, ast.ClassDef) else classes)


def _idle_functions(module: ast.Module, other: ast.Module) -> set[str]:
    """Returns the functions that only this version has, and whose definition runs no code."""
    known = {node.name for node, prefix in statements_in(other) if isinstance(node, Function) and not prefix}
    own = [node for node in module.body if isinstance(node, Function) and node.name not in known]
    return {node.name for node in own} - {node.name for node in own if _may_act(node)}


def _may_act(function: Function) -> bool:
    header = [function.args, *filter(None, [function.returns])]
    has_call = any(isinstance(node, ast.Call | ast.NamedExpr) for part in header for node in ast.walk(part))
    return has_call or bool(function.decorator_list or _CALLED_UNASKED.fullmatch(function.name))


def _take_out_contents(module: ast.Module, is_generated: bool) -> dict[str, list[str]]:
    """Empties each function, and returns what it held. A name may be defined more than once."""
    contents: dict[str, list[str]] = {}
    for node, prefix in statements_in(module):
        if isinstance(node, Function):
            contents.setdefault(prefix + node.name, []).append(ast.dump(ast.Module(node.body, [])))
            node.body = []
        elif is_generated and isinstance(node, ast.Assign | ast.AnnAssign) and (names := _stamp_names(node)):
            for name in names:
                contents.setdefault(prefix + name, []).append(ast.dump(node))
            node.value = ast.Constant("a stamp")
    return contents


def _stamp_names(node: ast.Assign | ast.AnnAssign) -> list[str]:
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    names = [target.id for target in targets if isinstance(target, ast.Name) and _STAMP.search(target.id)]
    is_literal = node.value and not any(
        isinstance(part, ast.Call | ast.Name) for part in ast.walk(node.value)
    )
    return names if is_literal and len(names) == len(targets) else []
