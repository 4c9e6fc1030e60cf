"""Choosing cases: by `-k`, as pytest does by name, and by `--case`, which names them exactly."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from benchctl.common.errors import UsageError
from benchctl.common.records import NAME_AXIS, value_text

_WORD = re.compile(r"[^\s()]+")


def selector(expression: str | None) -> Callable[[str], bool]:
    """Words are parts of a name, in any case. `and`, `or`, `not` and brackets join them."""
    quoted = _WORD.sub(
        lambda w: w[0] if w[0] in ("and", "or", "not") else repr(w[0].lower()), expression or ""
    )

    def holds(node: ast.expr, name: str) -> bool:
        match node:
            case ast.Constant(str(part)):
                return part in name
            case ast.UnaryOp(ast.Not(), operand):
                return not holds(operand, name)
            case ast.BoolOp(operator, operands):
                return (all if isinstance(operator, ast.And) else any)([holds(o, name) for o in operands])
        raise SyntaxError

    try:
        tree = ast.parse(re.sub("' +'", "', '", quoted).strip() or "''", mode="eval").body
        holds(tree, "")
    except SyntaxError:
        raise UsageError(f"cannot read -k {expression!r}: join parts of names with and, or and not") from None
    return lambda name: holds(tree, name.lower())


def case_text(params: Mapping[str, object], axes: Iterable[str]) -> str:
    return ",".join(_item(axis, params[axis]) for axis in axes if axis in params)


def is_named(params: Mapping[str, object], texts: Sequence[str]) -> bool:
    """A text lists some of a case's parameters. A value may hold commas, so it is matched and not split."""
    items = "|".join(re.escape(_item(axis, value)) for axis, value in params.items()) if texts else ""
    return not texts or any(re.fullmatch(f"(?:(?:{items}),)+", f"{text},") for text in texts)


def _item(axis: str, value: object) -> str:
    return value_text(value) if axis == NAME_AXIS else f"{axis}={value_text(value)}"
