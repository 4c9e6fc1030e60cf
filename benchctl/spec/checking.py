"""Checks a side's config. This needs no Hydra, so a command that composes nothing can do without it."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from msgspec import structs

from benchctl.spec.catalog import Catalog
from benchctl.spec.experiment import SideOptions, SideSpec
from benchctl.spec.keys import parse_keys
from benchctl.spec.overrides import last_value
from benchctl.spec.suite import check_keys_against, parse_suite
from benchctl.spec.targets import COMMAND_AXIS, CallableTarget, CommandTarget


def checked_side(
    side: SideOptions, config: Mapping[str, Any], catalog: Catalog, variables: tuple[str, ...] = ()
) -> SideSpec:
    """This is the one place where a config is checked. It has read `variables` from the environment."""
    target, suite_config = side.named_target, config.get("suite")
    if not target and suite_config is None:
        raise catalog.no_suite_named()
    suite_config = suite_config or {}
    # A suite that gives itself no name has that of its file, or else that of its target.
    default_name = (target or CallableTarget(str(suite_config.get("_target_")))).suite_name
    suite_config = {"name": last_value(side.overrides, "suite") or default_name, **suite_config}
    suite, keys = parse_suite(suite_config, needs_reference=not target), parse_keys(config)
    check_keys_against(suite, keys)
    if isinstance(target, CommandTarget):
        suite = structs.replace(suite, grid={COMMAND_AXIS: list(target.commands), **suite.grid})
    return SideSpec(
        **{member.name: getattr(side, member.name) for member in fields(SideOptions)},
        config={**config, "suite": suite_config},
        suite=suite,
        keys=keys,
        interpolated_variables=variables,
    )
