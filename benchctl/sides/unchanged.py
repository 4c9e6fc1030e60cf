"""Tells whether two versions of a file define one benchmark alike, whatever else has changed in the file."""

import ast
import re
from collections.abc import Collection, Iterator

from benchctl.sides.syntax import parsed_module

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
# pytest and asv use what has such a name without any benchmark mentioning it.
_IMPLICIT = re.compile(r"(setup|teardown|pytest|param|timeout|number|repeat)\w*", re.IGNORECASE)


def function_name(benchmark: str) -> str:
    return re.split(r"[.:]", re.split(r"[\[(]", benchmark)[0])[-1]


def is_unchanged(old: bytes, new: bytes, function: str, all_functions: Collection[str]) -> bool:
    """Compares the function and all that it can reach in its file. Any doubt counts as a change."""
    if not ((old_module := parsed_module(old)) and (new_module := parsed_module(new))):
        return False
    reaches = [_reach(module, function, {*all_functions} - {function}) for module in (old_module, new_module)]
    return reaches[0] is not None and reaches[0] == reaches[1]


def only_adds(old: bytes, new: bytes) -> bool:
    """Tells whether a module is as it was, but for new imports and definitions that wait to be used."""
    if not ((old_module := parsed_module(old)) and (new_module := parsed_module(new))):
        return False
    before, after = list(_one_name_each(old_module)), list(_one_name_each(new_module))
    kept = set(map(ast.dump, before))
    added = [statement for statement in after if ast.dump(statement) not in kept]
    old_names = {name for statement in before for name in (*_bound_names(statement), *_mentions(statement))}
    is_idle = all(
        (names := _bound_names(statement)) and names.isdisjoint(old_names) and not _is_implicit(statement)
        for statement in added
    )
    return is_idle and kept <= set(map(ast.dump, after))


def _is_implicit(statement: ast.stmt) -> bool:
    is_import = isinstance(statement, ast.Import)  # `import pytest` has such a name, and does nothing by it.
    has_name = not is_import and any(map(_IMPLICIT.fullmatch, _bound_names(statement)))
    return has_name or "autouse" in ast.dump(statement)


def _reach(module: ast.Module, function: str, other_functions: set[str]) -> list[str] | None:
    statements = list(_one_name_each(module))
    mentioned_anywhere = {name for statement in statements for name in _mentions(statement)}
    own = [statement for statement in statements if function in _definitions(statement)]
    if not own:
        return None

    def may_act_unasked(statement: ast.stmt) -> bool:
        bound = _bound_names(statement)
        if not other_functions.isdisjoint({*bound, *_definitions(statement)}):
            return False
        return _is_implicit(statement) or bound.isdisjoint(mentioned_anywhere)

    reached = [*own, *(s for s in statements if s not in own and may_act_unasked(s))]
    for statement in reached:  # The list grows as it is read.
        _drop_other_benchmarks(statement, other_functions)
        mentioned = _mentions(statement) | _bound_names(statement)
        reached += [s for s in statements if s not in reached and not mentioned.isdisjoint(_bound_names(s))]
    imports = sorted(ast.dump(s) for s in reached if isinstance(s, ast.Import | ast.ImportFrom))
    return imports + [
        ast.dump(s) for s in statements if s in reached and not isinstance(s, ast.Import | ast.ImportFrom)
    ]


def _one_name_each(module: ast.Module) -> Iterator[ast.stmt]:
    """Splits each import, so that a name added to one leaves the others as they were."""
    for statement in module.body[1:] if ast.get_docstring(module) is not None else module.body:
        if isinstance(statement, ast.Import):
            yield from (ast.Import([alias]) for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            yield from (
                ast.ImportFrom(statement.module, [alias], statement.level) for alias in statement.names
            )
        else:
            yield statement


def _bound_names(statement: ast.stmt) -> set[str]:
    """An assignment such as `time_sort.params = ...` belongs to the name that it begins with."""
    if isinstance(statement, _Definition):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    if isinstance(statement, ast.AnnAssign | ast.AugAssign):
        targets = [statement.target]
    return {node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)}


def _definitions(statement: ast.stmt) -> set[str]:
    members = statement.body if isinstance(statement, ast.ClassDef) else []
    return {node.name for node in (statement, *members) if isinstance(node, _Definition)}


def _mentions(statement: ast.stmt) -> set[str]:
    """A fixture is asked for by an argument's name, or by text."""
    names = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names.add(node.value)
    return names - _bound_names(statement)


def _drop_other_benchmarks(statement: ast.stmt, other_functions: set[str]) -> None:
    if isinstance(statement, ast.ClassDef):
        called = {node.attr for node in ast.walk(statement) if isinstance(node, ast.Attribute)}
        unused = other_functions - called
        statement.body = [member for member in statement.body if unused.isdisjoint(_bound_names(member))]
