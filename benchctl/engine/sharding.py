"""Cuts an experiment into shards. All sides of a case stay in one shard, and so on one machine."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from benchctl.common.records import Shard
from benchctl.engine.matching import Match, match_cases
from benchctl.engine.plan import Plan
from benchctl.engine.resume import lasting_terms
from benchctl.spec.experiment import ExperimentSpec
from benchctl.spec.keys import KEYS
from benchctl.spec.stored import encode_config, encode_side, encode_spec


def own_part(
    spec: ExperimentSpec, plans: Sequence[Plan], code: Sequence[Mapping[str, str]]
) -> tuple[list[Plan], list[Match], Shard | None]:
    """Cases are dealt out by their names, so that neighbours, which cost alike, are spread evenly."""
    matches = match_cases(plans, spec)
    if not (shard := spec.shard):
        return list(plans), matches, None
    matches.sort(key=lambda match: (match[min(match)].name, min(match)))
    own_matches = matches[shard.index - 1 :: shard.count]
    own = {item for match in own_matches for item in match.items()}
    parts = [
        replace(plan, cases=[case for case in plan.cases if (side, case) in own])
        for side, plan in enumerate(plans)
    ]
    shard = replace(shard, case_count=len(matches), fingerprint=_fingerprint(spec, plans, code))
    return parts, own_matches, shard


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
