"""What a side will measure."""

from dataclasses import dataclass, field
from typing import Any

from benchctl.common.notices import Notice
from benchctl.common.records import Case
from benchctl.sides.side import Side
from benchctl.spec.keys import PLACE_AXES
from benchctl.spec.suite import Point


@dataclass(frozen=True)
class Plan:
    side: Side
    cases: list[Case] = field(default_factory=list)
    secret_params: dict[Case, Point] = field(default_factory=dict)
    """A case is stored and printed, so its secrets are hidden. The true values are here, for the worker."""
    unavailable: dict[Case, str] = field(default_factory=dict)
    """The backend of these cases was asked for and does not work here, for the reason given."""
    needing_conversion: set[Case] = field(default_factory=set)
    needing_own_process: set[Case] = field(default_factory=set)
    broken: set[Case] = field(default_factory=set)
    """Each of these stands for a file of benchmarks that cannot be imported."""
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

    def shares_process(self, case: Case) -> bool:
        return self.side.keys.isolation == "round" and case not in self.needing_own_process
