"""What one command has to measure: all of an experiment's cases, or those of one shard."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from benchctl.common.records import Shard
from benchctl.engine.digests import code_of
from benchctl.engine.matching import Match, match_cases
from benchctl.engine.plan import Plan
from benchctl.engine.resume import EarlierTrials, lasting_terms, refuse_other_experiment
from benchctl.spec.experiment import ExperimentSpec
from benchctl.spec.keys import KEYS
from benchctl.spec.stored import encode_config, encode_side, encode_spec


@dataclass(frozen=True)
class Agenda:
    spec: ExperimentSpec
    plans: list[Plan]
    matches: list[Match]
    code: list[dict[str, str]]
    """Each of several sides has digests of its code, as it was when it was planned."""
    shard: Shard | None = None

    @property
    def runnable_matches(self) -> list[Match]:
        """These lack the cases whose backend does not work here, or whose side cannot be loaded."""
        matches = (
            {s: case for s, case in m.items() if case not in self.plans[s].unavailable} for m in self.matches
        )
        return list(filter(None, matches))

    def after(self, earlier: Sequence[EarlierTrials]) -> "Agenda":
        """Returns the agenda that continues the stored trials, and refuses those of another experiment."""
        if len(self.plans) == 1:
            plans = [earlier[0].plan_for(self.plans[0])]
            return replace(self, plans=plans, matches=match_cases(plans, self.spec))
        for plan, code, side in zip(self.plans, self.code, earlier, strict=True):
            if side.stored:
                refuse_other_experiment(side.stored, self.spec, plan, code, self.shard, len(earlier))
        return self

    def manifest_fields(self, position: int) -> dict[str, object]:
        """Returns the further fields in the manifest of one of several sides. A lone side has none."""
        if not (side := self.plans[position].side).name:
            return {}
        code = {side.secrets.hide(name): digest for name, digest in self.code[position].items()}
        fields = {"label": side.secrets.hide(side.spec.label), "code": code}
        return fields | ({"shard": asdict(self.shard)} if self.shard else {})


def agenda_of(spec: ExperimentSpec, plans: list[Plan]) -> Agenda:
    """Shards get their cases in the order of the names, so that neighbours, which cost alike, are spread."""
    code = [code_of(plan.side, plan.module_files) if plan.side.name else {} for plan in plans]
    matches = match_cases(plans, spec)
    if not (shard := spec.shard):
        return Agenda(spec, plans, matches, code)
    shard = replace(shard, case_count=len(matches), fingerprint=_fingerprint(spec, plans, code))
    matches.sort(key=lambda match: (match[min(match)].name, min(match)))
    matches = matches[shard.index - 1 :: shard.count]
    own = {item for match in matches for item in match.items()}
    plans = [
        replace(p, cases=[case for case in p.cases if (side, case) in own]) for side, p in enumerate(plans)
    ]
    return Agenda(spec, plans, matches, code, shard)


def _fingerprint(spec: ExperimentSpec, plans: Sequence[Plan], code: Sequence[Mapping[str, str]]) -> str:
    """This leaves out what may differ between an experiment's machines, such as an interpreter's path."""
    free_keys = {"seed", *(name for name, key in KEYS.items() if key.may_change_on_resume)}
    facts: list[object] = [lasting_terms(encode_spec(spec, spec.sides[0]))]
    for side, plan, digests in zip(spec.sides, plans, code, strict=True):
        config = {name: value for name, value in side.config.items() if name not in free_keys}
        facts += [
            encode_side(replace(side, python=None, label=None, revision=None), spec.secrets),
            encode_config(config, spec.secrets),
            sorted(digests.values()),
            sorted(case.name for case in plan.cases),
        ]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]
