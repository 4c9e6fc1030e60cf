"""What a side will measure."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from benchctl.common.harness_output import HARNESS_NAMES
from benchctl.common.notices import Notice
from benchctl.common.records import NAME_AXIS, Case
from benchctl.sides.side import Side
from benchctl.spec.keys import PLACE_AXES
from benchctl.spec.suite import Point

if TYPE_CHECKING:
    from benchctl.common.protocol import Listed, Listing

# A benchmark's own timeout is for its set-up and one call, and a trial may hold this many of those.
_OWN_TIMEOUTS_PER_TRIAL = 10


@dataclass(frozen=True)
class Plan:
    side: Side
    cases: list[Case] = field(default_factory=list)
    secret_params: dict[Case, Point] = field(default_factory=dict)
    """A case is stored and printed, so its secrets are hidden. The true values are here, for the worker."""
    unavailable: dict[Case, str] = field(default_factory=dict)
    """The backend of these cases was asked for and does not work here, for the reason given."""
    has_failed: bool = False
    """The side cannot be loaded, so all its cases are unavailable, and count as failed."""
    needing_conversion: set[Case] = field(default_factory=set)
    needing_own_process: set[Case] = field(default_factory=set)
    needing_listing_seed: set[Case] = field(default_factory=set)
    """The parameters of these cases vary between processes, so their workers get the listing's hash seed."""
    broken: dict[Case, str] = field(default_factory=dict)
    """Each of these stands for a file of benchmarks that cannot be imported, for the reason given."""
    listing: Listing = field(default_factory=dict)
    """Named benchmarks have an entry each, by which every later worker recognises them."""
    devices: list[dict[str, Any]] = field(default_factory=list)
    start_s: list[float] = field(default_factory=list)
    """A worker took this long to start on each device."""
    sizes: dict[str, str] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    module_files: dict[str, str] = field(default_factory=dict)
    """Workers have imported these modules, from these files."""
    preloadable: list[list[str]] = field(default_factory=list)
    """On each device, a fork server could import these modules in a worker's place."""

    def point_of(self, case: Case) -> Point:
        params = self.secret_params.get(case, case.params)
        return {axis: value for axis, value in params.items() if axis not in PLACE_AXES}

    def name_of(self, case: Case) -> str:
        return str(self.point_of(case).get(NAME_AXIS))

    def listed(self, case: Case) -> Listed | None:
        return self.listing.get(self.name_of(case)) if self.listing else None

    def runs_harness(self, case: Case) -> bool:
        return bool((entry := self.listed(case)) and entry["origin"] and entry["origin"][0] in HARNESS_NAMES)

    def scopes_of(self, case: Case) -> tuple[str, ...]:
        return entry["scopes"] if (entry := self.listed(case)) else ()

    def timeout_s(self, case: Case) -> float:
        entry, default_s = self.listed(case), self.side.keys.timeout_s
        if not entry or "timeout" in self.side.spec.chosen_keys:
            return default_s
        return max(default_s, _OWN_TIMEOUTS_PER_TRIAL * (entry["timeout_s"] or 0))

    def shares_process(self, case: Case) -> bool:
        return self.side.keys.isolation == "round" and case not in self.needing_own_process
