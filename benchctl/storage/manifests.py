"""run.json and sweep.json, as every reader checks them. Unknown fields are passed over."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct

from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind, Notice
from benchctl.common.records import Case, Shard
from benchctl.spec.validation import validated

FORMAT_VERSION = 1

_Shape = TypeVar("_Shape")


class _Case(Struct):
    suite: str
    params: dict[str, Any]


class _Resumption(Struct):
    trials: int
    environment: dict[str, Any] = {}


class RunManifest(Struct):
    complete: bool
    overrides: list[str]
    config: dict[str, Any]
    environment: dict[str, Any]
    cases: list[_Case]
    seed: Annotated[int, Meta(ge=0)] | None = None
    started: str | None = None
    sources: dict[str, str] | None = None
    code: dict[str, str] | None = None
    shard: Shard | None = None
    resumed: list[_Resumption] = []
    label: str | None = None
    edited: list[str] = []
    own_failures: list[str] | None = None
    experiment: dict[str, Any] | None = None
    stopping: dict[str, Any] = {}
    notices: list[Notice] = []

    @property
    def stored_experiment(self) -> dict[str, Any]:
        """A result without `experiment` has those of its criteria by which `ab` stopped."""
        if self.experiment is not None:
            return self.experiment
        terms = self.stopping.get("when_known") or {}
        return {"criteria": {name: terms[name] for name in ("metric", "threshold") if name in terms}}

    @property
    def stored_notices(self) -> list[Notice]:
        """A result without `notices` has its one warning in the environment."""
        doubt = self.environment.get("doubt")
        return [Notice(Kind.NOTHING_IMPORTED.key, str(doubt))] if doubt else self.notices

    @property
    def planned(self) -> list[Case]:
        return [Case(case.suite, case.params) for case in self.cases]


class SweepManifest(Struct):
    jobs: int | None = None
    side: dict[str, Any] | None = None
    overrides: list[str] = []


class ShardsManifest(Struct):
    arguments: list[str] = []


def parse_manifest(fields: object, shape: type[_Shape], path: Path) -> _Shape:
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise UsageError(f"{path} is not benchctl's: it has no format_version")
    if version > FORMAT_VERSION:
        raise UsageError(
            f"{path} has format version {version}, and this benchctl reads up to {FORMAT_VERSION}; upgrade it"
        )
    try:
        return validated(fields, shape, "it")
    except ValueError as error:
        raise UsageError(f"{path} is damaged: {error}") from None
