"""An experiment as it was asked for. The command line and the Python API fill in the same fields."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

from benchctl.common.errors import UsageError
from benchctl.common.records import Shard
from benchctl.spec.commands import command_targets
from benchctl.spec.criteria import Criteria, Timing, parse_timing
from benchctl.spec.operands import Operand
from benchctl.spec.overrides import Override
from benchctl.spec.targets import CallableTarget, CommandTarget, first_read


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
    jobs: int | Literal["auto"] = 1
    shard: Shard | None = None
    shards: int | None = None
    launcher: Sequence[Override] = ()
    """These are the operands that choose and set up the launcher of `--shards`."""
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
            "timing": parse_timing(flags.get("budget"), flags.get("max_time"), bool(flags.get("all"))),
            "criteria": Criteria().with_flags(flags),
            "jobs": _job_count(flags.get("jobs")),
        }
        if read := next(
            filter(None, (first_read(o) for o in values["operands"] if isinstance(o, CommandTarget))), None
        ):
            values["criteria"] = replace(values["criteria"], metric=values["criteria"].metric or read)
        return cls(**values | _sharding(flags, values["operands"]))


def _job_count(given: object) -> int | str:
    text = "1" if given is None else str(given).strip()
    if text != "auto" and not (text.isdecimal() and int(text) >= 1):
        raise UsageError(f"--jobs takes a whole number of at least 1, or auto, and not {given!r}")
    return text if text == "auto" else int(text)


def _sharding(flags: Mapping[str, Any], operands: Sequence[Operand]) -> dict[str, Any]:
    shard, count = flags.get("shard"), flags.get("shards")
    settings = {o.key: o for o in operands if isinstance(o, Override) and o.is_of_launcher}
    if shard is not None and count is not None:
        raise UsageError("--shard measures one part, and --shards all of them; choose one")
    if shard is not None:
        parts = re.fullmatch(r"(\d+)/(\d+)", str(shard).strip())
        if not (parts and 1 <= int(parts[1]) <= int(parts[2])):
            raise UsageError(f"--shard takes I/N with I from 1 to N, as in 2/4, and not {shard!r}")
        return {"shard": Shard(int(parts[1]), int(parts[2]))}
    if count is None:
        if settings and "shards" in flags:
            raise UsageError("a launcher runs shards; add --shards N")
        return {}
    if not (isinstance(count, int) and count >= 1):
        raise UsageError(f"--shards takes a whole number of at least 1, and not {count!r}")
    others = [o for o in operands if not (isinstance(o, Override) and o.is_of_launcher)]
    return {"operands": others, "launcher": tuple(settings.values())}


def _side_flags(flags: Mapping[str, Any], side: str) -> SideFlags:
    return SideFlags(
        operands=tuple(flags.get(side) or ()),
        revision=flags.get(f"{side}_rev"),
        python=flags.get(f"{side}_python"),
        variables={name: str(value) for name, value in dict(flags.get(f"{side}_env") or ()).items()},
        requirements=tuple(flags.get(f"{side}_with") or ()),
    )
