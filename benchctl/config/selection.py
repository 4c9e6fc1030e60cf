"""`-k`: pytest's way to choose by name, for benchmarks of any kind."""

import ast
import re
from collections.abc import Callable

from benchctl.errors import UsageError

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
