"""Everything in which two built revisions differ."""

from dataclasses import dataclass, field
from pathlib import Path

from benchctl.reach.files import differing_files, without_build_places
from benchctl.reach.modules import changed_definitions
from benchctl.sides.checkouts import Snapshot


@dataclass(frozen=True)
class Difference:
    """Each file goes by its place within a snapshot, such as `source/pkg/core.py`."""

    definitions: dict[Path, set[str]] = field(default_factory=dict)
    """These Python files differ only inside these functions."""
    modules: set[Path] = field(default_factory=set)
    """These Python files differ outside their functions, or only one side has them."""
    other_files: set[Path] = field(default_factory=set)
    links: set[Path] = field(default_factory=set)

    @property
    def files(self) -> set[Path]:
        return {*self.definitions, *self.modules, *self.other_files, *self.links}


def difference_between(a: Snapshot, b: Snapshot) -> Difference:
    difference = Difference()
    for place, (old, new) in differing_files(a, b).items():
        if any(path and path.is_symlink() for path in (old, new)):
            difference.links.add(place)
        elif place.suffix != ".py":
            difference.other_files.add(place)
        elif (
            not (old and new)
            or (names := _changed_in(old, new, a.has_built(old) and b.has_built(new))) is None
        ):
            difference.modules.add(place)
        elif names:
            difference.definitions[place] = names
    return difference


def shown(place: Path) -> str:
    """Returns a file's name as its repository has it, or as its package does if it was installed."""
    parts = place.parts
    return "/".join(parts[parts.index("site-packages") + 1 if "site-packages" in parts else 1 :])


def _changed_in(old: Path, new: Path, is_built: bool) -> set[str] | None:
    before, after = (without_build_places(p.read_bytes()) if is_built else p.read_bytes() for p in (old, new))
    return changed_definitions(before, after, is_built)
