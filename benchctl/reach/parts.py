"""Divides a module into its functions and statements, each with the names that lead to it and from it.

Some links between parts have no name in the code, as when Python calls an instance's special methods. Those
get made-up names such as `instance of Lexer`, whose spaces keep them apart from every identifier.
"""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from benchctl.reach.modules import Function, statements_in

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "__init_subclass__", "__class_getitem__")
_ADDING_METHODS = ("add", "append", "appendleft", "extend", "insert", "register", "setdefault", "update")
_IMPORTING = ("import_module", "__import__")
_LONGEST_FILE_NAME = 200


def instance_of(class_name: str) -> str:
    """Python calls the special methods of an instance without any code naming them."""
    return f"instance of {class_name}"


def member_of(owner: str) -> str:
    """A name that is computed, as for `getattr`, may be that of any member of a class or a module."""
    return f"member of {owner}"


def import_of(module: str) -> str:
    return f"import of {module}"


def file_named(name: str) -> str:
    return f"file named {name}"


def module_name(file: Path) -> str:
    return file.parent.name if file.stem == "__init__" else file.name.partition(".")[0]


@dataclass(eq=False)
class Part:
    file: Path
    names: set[str]
    """Code that mentions one of these may run this part, or use what it has made."""
    mentions: set[str]
    titles: tuple[str, ...] = ()
    """These are the names in full that the part defines, such as `Lexer.next`."""
    lines: range = range(0)
    """Only a function has these."""
    owner: str = ""
    """The part lies in the class of this name."""
    bases: set[str] = field(default_factory=set)
    fills: set[str] = field(default_factory=set)
    """The part may put what it mentions into the variables of these names, as into a table of handlers."""
    calls: set[str] = field(default_factory=set)
    """On import the part hands itself to these, which may put it into whatever they fill."""


def parts_of(module: ast.Module, file: Path, is_harness: bool) -> Iterator[Part]:
    for node, prefix in statements_in(module):
        owner = prefix.rstrip(".").rpartition(".")[2]
        reader = _Reader(module_name(file), owner, is_harness)
        if isinstance(node, Function):
            yield _function(node, file, prefix, reader)
        elif isinstance(node, ast.ClassDef):
            yield from _class(node, file, reader)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from _aliases(node, file)
        else:
            yield _statement(node, file, prefix, reader)


def imports_in(module: ast.Module) -> set[str]:
    nodes = (node for node in ast.walk(module) if isinstance(node, ast.Import | ast.ImportFrom))
    return {token for node in nodes for token in _imported(node)}


def unparsed_part(text: bytes, file: Path) -> Part:
    """A file in a newer Python's syntax is one part, to which any of its words leads."""
    words = set(re.findall(r"[^\W\d]\w*", text.decode(errors="replace")))
    return Part(file, words, {*words, *map(import_of, words)}, lines=range(len(text) + 2))


def _function(node: Function, file: Path, prefix: str, reader: "_Reader") -> Part:
    decorators = [d.func if isinstance(d, ast.Call) else d for d in node.decorator_list]
    # A benchmark's decorators list the parameters of all its cases, of which each case gets only its own.
    mentions = reader.mentions([node, *(decorators if reader.is_harness else node.decorator_list)])
    stored = reader.filled & mentions
    names = {node.name, member_of(reader.owner or reader.module)}
    if reader.owner:
        mentions.add(instance_of(reader.owner))
    if re.fullmatch(r"__\w+__", node.name):
        is_constructor = node.name in _CONSTRUCTORS
        names = (
            {reader.owner if is_constructor else instance_of(reader.owner)}
            if reader.owner
            else {reader.module}
        )
    if reader.is_harness:  # A test asks for a fixture by the name of its argument.
        mentions |= {argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg)}
    first_line = min(part.lineno for part in (node, *node.decorator_list))
    return Part(
        file,
        names,
        mentions - stored,
        (prefix + node.name,),
        range(first_line, (node.end_lineno or first_line) + 1),
        reader.owner,
        fills=stored | {_last_name(d.value) for d in decorators if isinstance(d, ast.Attribute)},
        calls=set(map(_last_name, decorators)),
    )


def _class(node: ast.ClassDef, file: Path, reader: "_Reader") -> Iterator[Part]:
    bases = {_last_name(base.value if isinstance(base, ast.Subscript) else base) for base in node.bases}
    decorators = {_last_name(d.func if isinstance(d, ast.Call) else d) for d in node.decorator_list}
    mentions = reader.mentions([*node.bases, *node.keywords, *node.decorator_list])
    names = {node.name, member_of(reader.owner or reader.module)}
    # A base class or a metaclass may keep a table of the classes that are derived from it.
    registrars = decorators | bases | {_last_name(keyword.value) for keyword in node.keywords}
    yield Part(file, names, {*mentions, node.name, instance_of(node.name)}, calls=registrars)
    yield Part(file, {instance_of(node.name)}, set(map(instance_of, bases)), owner=node.name, bases=bases)


def _aliases(node: ast.Import | ast.ImportFrom, file: Path) -> Iterator[Part]:
    """An import gives a thing another name, and makes it a member of this module."""
    for alias in node.names:
        name = alias.name.rpartition(".")[2]
        if alias.asname:
            yield Part(file, {alias.asname}, {name})
            yield Part(file, {member_of(alias.asname)}, {member_of(name)})
        source = (getattr(node, "module", None) or "").rpartition(".")[2]
        yield Part(file, {member_of(module_name(file))}, {member_of(source) if name == "*" else name})


def _statement(node: ast.stmt, file: Path, prefix: str, reader: "_Reader") -> Part:
    """A condition or a loop stands for the names that are defined under it, which it decides."""
    own = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr | ast.withitem)]
    names = {
        name for inner in (node, *(inner for inner, _ in statements_in(node))) for name in _defined(inner)
    }
    part = Part(file, names, reader.mentions(own) - names, owner=reader.owner)
    if isinstance(node, ast.Assign | ast.AnnAssign):
        part.titles = tuple(prefix + name for name in names)
        part.names = {*names, member_of(reader.owner or reader.module)}
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        part.fills, part.calls = set(part.mentions), {_last_name(node.value.func)}
    part.fills |= reader.filled
    return part


def _defined(node: ast.stmt) -> set[str]:
    if isinstance(node, Function | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name for alias in node.names}
    own = (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr | ast.withitem))
    targets = (
        inner for child in own for inner in ast.walk(child) if isinstance(inner, ast.Name | ast.Attribute)
    )
    return {_last_name(target) for target in targets if isinstance(target.ctx, ast.Store)}


def _last_name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else "?"


def _imported(node: ast.Import | ast.ImportFrom) -> Iterator[str]:
    for dotted in (getattr(node, "module", None) or "", *(alias.name for alias in node.names)):
        yield from map(import_of, filter(None, dotted.split(".")))


class _Reader:
    """Gathers what some code mentions, without the local variables of its functions."""

    def __init__(self, module: str, owner: str, is_harness: bool) -> None:
        self.module, self.owner, self.is_harness = module, owner, is_harness
        self.filled: set[str] = set()

    def mentions(self, nodes: Iterable[ast.AST]) -> set[str]:
        variables, others, _ = self._read(nodes)
        # Special methods are found through their class, since every class has some of these names.
        return variables | {name for name in others if not re.fullmatch(r"__(?!version|commit)\w+__", name)}

    def _read(self, nodes: Iterable[ast.AST]) -> tuple[set[str], set[str], set[str]]:
        """Returns the variables that are read, all other mentions, and the variables that are set."""
        variables, others, assigned, shared = set[str](), set[str](), set[str](), set[str]()
        unread = list(nodes)
        while unread:
            match node := unread.pop():
                case ast.Name(name, context):
                    (assigned if isinstance(context, ast.Store) else variables).add(name)
                    continue
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                    free, attributes = self._read_function(node)
                    variables, others = variables | free, others | attributes
                    unread += filter(None, [*node.args.defaults, *node.args.kw_defaults])
                    continue
                case ast.Attribute(_, name):
                    others.add(name)
                case ast.Constant(str(text)) if len(text) < _LONGEST_FILE_NAME:
                    others.add(file_named(os.path.basename(text)))
                case ast.Import() | ast.ImportFrom():
                    others.update(_imported(node), (alias.name for alias in node.names))
                case ast.Global(names):
                    shared.update(names)
                case ast.Subscript(ast.Name(name), _, ast.Store()):
                    self.filled.add(name)
                case ast.Call():
                    others.update(self._looked_up_by(node))
            unread += ast.iter_child_nodes(node)
        self.filled |= shared
        return variables | shared, others, assigned - shared

    def _read_function(self, node: Function | ast.Lambda) -> tuple[set[str], set[str]]:
        body: list[ast.AST] = [*node.body] if isinstance(node.body, list) else [node.body]
        inner = (child for statement in body for child in ast.walk(statement) if isinstance(child, Function))
        variables, others, assigned = self._read(
            [*body, *(d for child in inner for d in child.decorator_list)]
        )
        arguments = {argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg)}
        self.filled -= assigned | arguments
        return variables - assigned - arguments, others

    def _looked_up_by(self, call: ast.Call) -> Iterator[str]:
        name = _last_name(call.func)
        texts = [a.value for a in call.args if isinstance(a, ast.Constant) and isinstance(a.value, str)]
        if name in _ADDING_METHODS and isinstance(call.func, ast.Attribute):
            # What a method adds to its own object is found through that object's class.
            if (
                isinstance(owner := call.func.value, ast.Name)
                or _last_name(getattr(owner, "value", owner)) != "self"
            ):
                self.filled.add(_last_name(owner))
        elif name in _IMPORTING:
            yield from (import_of(word) for text in texts for word in text.split("."))
        elif name in ("getattr", "methodcaller", "attrgetter"):
            yield from texts
        if self.is_harness:  # A benchmark computes a name from its parameter, which is alike in every call.
            return
        if name == "globals":
            yield member_of(self.module)
        elif name == "getattr" and len(call.args) > 1 and not isinstance(call.args[1], ast.Constant):
            holder = _last_name(call.args[0])
            yield member_of(self.owner if holder in ("self", "cls") else holder)
