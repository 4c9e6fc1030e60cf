"""What an experiment measures. A target's `kind` tells a worker which sources to ask for its benchmarks."""

import os
from collections.abc import Callable
from typing import Self

from msgspec import Struct, structs

HANDED_OVER = "<python>"
"""This stands in for the module of a function that a program has handed over, such as a lambda."""
COMMAND_AXIS = "command"


class CallableTarget(Struct, frozen=True, tag="callable", tag_field="kind"):
    """A function or a workload class."""

    reference: str
    """The reference is `package.module.Name`, `package.module:Name` or `folder/file.py:Name`."""
    pickled: bytes | None = None
    """A function that no worker could import is copied to it."""
    inputs: "CallableTarget | None" = None
    """This function returns the arguments for each call."""
    model: "CallableTarget | None" = None
    """This is the first side's torch module, whose file has the arguments for every side's constructor."""

    @property
    def place(self) -> str:
        return self._parts[0]

    @property
    def name(self) -> str:
        return self._parts[2]

    @property
    def _parts(self) -> tuple[str, str, str]:
        return self.reference.rpartition(":" if ":" in self.reference else ".")

    @property
    def is_file(self) -> bool:
        return ":" in self.reference and self.place.endswith(".py")

    @property
    def is_handed_over(self) -> bool:
        return self.place == HANDED_OVER

    @property
    def suite_name(self) -> str:
        """The name leaves out the folder, so that results pair up wherever the command was typed."""
        if self.is_handed_over:
            return self.name
        return f"{os.path.basename(self.place)}:{self.name}" if self.is_file else self.reference

    def __str__(self) -> str:
        return self.name if self.is_handed_over else self.reference

    def arguments(self) -> list[str]:
        return [self.reference]

    def with_each(self, change: "Callable[[CallableTarget], CallableTarget]") -> "CallableTarget":
        """Returns this target with the change made to it, and to each of the targets that it names."""
        inputs, model = (part and change(part) for part in (self.inputs, self.model))
        return structs.replace(change(self), inputs=inputs, model=model)


class PathsTarget(Struct, frozen=True, tag="paths", tag_field="kind"):
    """Every benchmark in some files and folders."""

    paths: tuple[str, ...]
    pytest_arguments: tuple[str, ...] = ()
    """These are the words after `--`."""

    @property
    def suite_name(self) -> str:
        return "benchmarks"

    def __str__(self) -> str:
        return " ".join(self.paths)

    def arguments(self) -> list[str]:
        return list(self.paths)

    def joined(self, other: Self) -> Self:
        return type(self)((*self.paths, *other.paths), self.pytest_arguments)


class CompiledTarget(PathsTarget, frozen=True, tag="compiled"):
    """The benchmarks of some Go packages or Rust crates. A path that ends in `...` has Go's meaning."""

    def arguments(self) -> list[str]:
        return ["./..." if path == "..." else path for path in self.paths]


class CommandTarget(Struct, frozen=True, tag="command", tag_field="kind"):
    """Programs, which are the values of the axis `command`."""

    commands: tuple[str, ...]
    prepare: str | None = None
    shell: bool = False
    harness: str | None = None
    """Without this, a program that times itself is recognised by its content."""
    reads: tuple[str, ...] = ()
    """Each is a metric's name and the pattern that finds it in the output, as in `p99_ms=p99: (.*) ms`."""
    allowed_exits: tuple[int, ...] = ()

    @property
    def suite_name(self) -> str:
        return "command"

    def __str__(self) -> str:
        return " ".join(self.commands)

    def arguments(self) -> list[str]:
        arguments = [f"--cmd={command}" for command in self.commands]
        if self.prepare:
            arguments.append(f"--prepare={self.prepare}")
        arguments += [f"--harness={self.harness}"] if self.harness else []
        arguments += [f"--read={text}" for text in self.reads]
        arguments += [f"--allow-exit={','.join(map(str, self.allowed_exits))}"] if self.allowed_exits else []
        return [*arguments, "--shell"] if self.shell else arguments

    def joined(self, other: Self) -> Self:
        return structs.replace(self, commands=(*self.commands, *other.commands))


Target = CallableTarget | PathsTarget | CompiledTarget | CommandTarget


def first_read(target: Target | None) -> str | None:
    """Returns the metric that takes the place of a command's time."""
    return target.reads[0].partition("=")[0] if isinstance(target, CommandTarget) and target.reads else None


def inputs_of(target: Target | None) -> CallableTarget | None:
    return target.inputs if isinstance(target, CallableTarget) else None


def closing_arguments(target: Target | None) -> list[str]:
    """Returns the words that must end a command for this target, after any flags that are added to it."""
    words = target.pytest_arguments if isinstance(target, PathsTarget) else ()
    return ["--", *words] if words else []
