"""`ExperimentSpec`: the one value that says what is to be measured, and how it is to be judged."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, product
from pathlib import Path
from string import ascii_uppercase
from typing import Any, Literal

from benchctl.common.records import Shard
from benchctl.spec.criteria import Criteria, Timing
from benchctl.spec.keys import RunKeys
from benchctl.spec.overrides import Override
from benchctl.spec.secrets import Secrets
from benchctl.spec.suite import Suite
from benchctl.spec.targets import CallableTarget, CommandTarget, Target, closing_arguments, inputs_of


@dataclass(frozen=True, kw_only=True)
class SideOptions:
    """A side as it was asked for, before Hydra has composed its suite and keys."""

    name: str = ""
    """The name is A, B and so on. A lone side needs none."""
    label: str | None = None
    named_target: Target | None = None
    """This is None where a suite's file names the target."""
    overrides: tuple[Override, ...] = ()
    select: str | None = None
    cases: tuple[str, ...] = ()
    revision: str | None = None
    build: str | None = None
    benchmarks_from: Literal["tree", "revision"] | None = None
    python: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    requirements: tuple[str, ...] = ()

    def add_secrets_to(self, secrets: Secrets) -> None:
        secrets.add_variables(self.variables)
        for text in (*map(str, self.overrides), *self.requirements):
            secrets.add_from_text(text)
        commands = [self.build, " ".join(closing_arguments(self.named_target))]
        if isinstance(self.named_target, CommandTarget):
            commands += [*self.named_target.commands, self.named_target.prepare]
        for command in filter(None, commands):
            secrets.add_from_command(command)


@dataclass(frozen=True, kw_only=True)
class SideSpec(SideOptions):
    """A side with its composed config, of which `suite` and `keys` are the checked form."""

    config: Mapping[str, Any]
    suite: Suite
    keys: RunKeys
    interpolated_variables: tuple[str, ...] = ()
    """The config has read these from the environment."""

    @property
    def target(self) -> Target:
        return self.named_target or CallableTarget(self.suite.reference)

    @property
    def build_command(self) -> str | None:
        return self.build or self.suite.build

    @property
    def chosen_keys(self) -> Collection[str]:
        """The user or the suite has set these, and the others are at benchctl's default."""
        return {*self.config["suite"], *(override.key for override in self.overrides)}

    def runs_same_cases(self, other: "SideSpec") -> bool:
        return (self.target, self.suite, self.keys) == (other.target, other.suite, other.keys)

    def is_like(self, other: "SideSpec") -> bool:
        """Tells whether the sides differ in nothing but their revision, and how they were named."""
        as_other = replace(self, name=other.name, label=other.label, overrides=other.overrides)
        return replace(as_other, revision=other.revision) == other

    def add_secrets_to(self, secrets: Secrets) -> None:
        secrets.add_interpolated(self.interpolated_variables)
        super().add_secrets_to(secrets)
        secrets.add_from_text(json.dumps(self.config["suite"], ensure_ascii=False))


@dataclass(frozen=True, kw_only=True)
class ExperimentSpec:
    title: str
    sides: tuple[SideSpec, ...]
    """A lone side writes into the result folder, and several each write into a folder within it."""
    out: Path | None = None
    may_resume: bool = False
    timing: Timing = field(default_factory=Timing)
    criteria: Criteria = field(default_factory=Criteria)
    varied_axes: tuple[str, ...] = ()
    """These axes set the sides apart, so cases are paired across them."""
    profile: bool = False
    jobs: int | Literal["auto"] = 1
    shard: Shard | None = None
    family: int = 1
    """This many experiments share one chance of a false alarm."""
    tolerates_refusals: bool = False
    """With this, a side that refuses the grid only fails its cases, as an old commit may."""
    arguments: tuple[str, ...] = ()
    """A command that is suggested later starts from these, as they were typed. Python has none."""

    @property
    def verifies(self) -> bool:
        """Tells whether the later sides' outputs are held against the first's, on benchctl's own inputs."""
        return len(self.sides) > 1 and bool(inputs_of(self.sides[0].target))

    @cached_property
    def secrets(self) -> Secrets:
        secrets = Secrets()
        for side in self.sides:
            side.add_secrets_to(secrets)
        return secrets


def side_names() -> Iterator[str]:
    """Yields A, B, ..., Z, AA, AB, ..."""
    return ("".join(letters) for length in count(1) for letters in product(ascii_uppercase, repeat=length))
