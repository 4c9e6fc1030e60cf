"""An experiment as it was asked for. The command line and the Python API fill in the same fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from benchctl.common.errors import UsageError
from benchctl.spec.criteria import Criteria, Timing, parse_timing
from benchctl.spec.operands import Operand
from benchctl.spec.overrides import Override
from benchctl.spec.targets import CallableTarget, CommandTarget


@dataclass(frozen=True)
class SideFlags:
    """These are `--a` and the flags that begin with it, or those of `--b`."""

    operands: Sequence[Operand] = ()
    revision: str | None = None
    python: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    requirements: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class ExperimentOptions:
    """Each field has the name of its flag, but for those that `from_flags` gathers from several."""

    operands: Sequence[Operand] = ()
    inputs: CallableTarget | None = None
    k: str | None = None
    case: Sequence[str] = ()
    rev: str | None = None
    python: str | None = None
    base: str | None = None
    """Benchmark files that get no sides are compared with the merge base with this branch."""
    build: str | None = None
    benchmarks_from: Literal["tree", "revision"] | None = None
    multirun: bool = False
    a: SideFlags = field(default_factory=SideFlags)
    b: SideFlags = field(default_factory=SideFlags)
    sides: Sequence[Override] = ()
    """`--sides` gives an override for each side."""
    profile: bool = False
    timing: Timing = field(default_factory=Timing)
    criteria: Criteria = field(default_factory=Criteria)
    arguments: Sequence[str] = ()
    pytest_args: Sequence[str] = ()
    """These are the words after `--`, which `arguments` leaves out."""

    @classmethod
    def from_flags(cls, flags: Mapping[str, Any]) -> Self:
        """`flags` has argparse's names. Targets and keys have been parsed, as in `operands` and `a`."""
        values = {member.name: flags[member.name] for member in fields(cls) if flags.get(member.name)}
        values |= {
            "operands": [*command_targets(flags), *flags.get("operands", ())],
            "a": _side_flags(flags, "a"),
            "b": _side_flags(flags, "b"),
            "timing": parse_timing(flags.get("budget"), flags.get("max_time")),
            "criteria": Criteria().with_flags(flags),
        }
        return cls(**values)


def command_targets(flags: Mapping[str, Any]) -> list[CommandTarget]:
    commands, prepare, shell = flags.get("cmd") or (), flags.get("prepare"), bool(flags.get("shell"))
    if (prepare or shell) and not commands:
        raise UsageError("--prepare and --shell go with --cmd")
    return [CommandTarget((command,), prepare, shell) for command in commands]


def _side_flags(flags: Mapping[str, Any], side: str) -> SideFlags:
    return SideFlags(
        operands=tuple(flags.get(side) or ()),
        revision=flags.get(f"{side}_rev"),
        python=flags.get(f"{side}_python"),
        variables={name: str(value) for name, value in dict(flags.get(f"{side}_env") or ()).items()},
        requirements=tuple(flags.get(f"{side}_with") or ()),
    )
