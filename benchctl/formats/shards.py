"""Reads the shards of one experiment as if it had been measured whole."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchctl.common.errors import UsageError
from benchctl.common.records import Run, Shard
from benchctl.formats.folders import merged, read_folder, shard_of, side_folders
from benchctl.storage.folder import SHARDS

# A CI system puts each job's files into a folder of their own, and may keep the path that they had.
_DEEPEST = 3


def shards_in(folder: Path) -> dict[Path, Shard]:
    """Returns the shards that lie in the folder, or the one that it is."""
    places = [
        folder,
        *(side.parent for depth in range(1, _DEEPEST + 1) for side in folder.glob("*/" * depth + "a")),
    ]
    return {place: shard for place in sorted(places) if (shard := shard_of(place))}


def read_shards(folder: Path) -> list[Run]:
    """Returns a run for each side, or nothing if the folder has no shards."""
    shards = shards_in(folder) if folder.is_dir() else {}
    if not shards and (folder / SHARDS).exists():
        raise UsageError(f"no shard has started in {folder}")
    if not shards:
        return []
    _require_one_whole(folder, shards)
    parts = [[read_folder(side) for side in side_folders(place)] for place in shards]
    if len(set(map(len, parts))) > 1:
        raise UsageError(f"a shard in {folder} lacks one of the sides; finish it with resume=true")
    return [_joined(runs) for runs in zip(*parts, strict=True)]


def _require_one_whole(folder: Path, shards: dict[Path, Shard]) -> None:
    (first_place, first), *_ = shards.items()
    places: dict[int, Path] = {}
    for place, shard in shards.items():
        if (shard.fingerprint, shard.count) != (first.fingerprint, first.count):
            raise UsageError(
                f"{first_place} and {place} are shards of different experiments: "
                "their code, cases, settings or numbers of shards differ"
            )
        if (other := places.setdefault(shard.index, place)) != place:
            raise UsageError(f"{other} and {place} are both shard {shard.index} of {shard.count}; keep one")
    if missing := [str(index) for index in range(1, first.count + 1) if index not in places]:
        which = f"shard {missing[0]}" if len(missing) == 1 else f"shards {', '.join(missing)}"
        raise UsageError(
            f"{folder} lacks {which} of {first.count}; the verdicts need a folder that holds all"
        )


def _joined(runs: Sequence[Run]) -> Run:
    return replace(
        merged(runs),
        label=runs[0].label,
        own_failures=runs[0].own_failures,
        profiles=[trial for run in runs for trial in run.profiles],
    )
