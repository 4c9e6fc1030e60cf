"""A quick look at the results in a folder, by their manifests alone."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from benchctl.formats.folders import side_folders
from benchctl.spec.stored import decode_spec
from benchctl.spec.targets import PathsTarget
from benchctl.storage.folder import HISTORY, MANIFEST


class Stored(NamedTuple):
    date: str
    folder: str
    command: str
    target: str
    commit: str


def stored_in(parent: Path) -> list[Stored]:
    """Returns the oldest first, and leaves out whatever is no readable result."""
    return sorted(stored for folder in parent.glob("*/") for stored in _described(folder))


def _described(folder: Path) -> Iterator[Stored]:
    with suppress(Exception):  # Any fault in a file only means that it is not listed; show names it.
        if (folder / HISTORY).exists():
            history = json.loads((folder / HISTORY).read_bytes())
            last = history["commits"][-1]
            yield Stored(
                last["date"], str(folder), "history", history["cases"][0]["suite"], last["commit"][:8]
            )
            return
        sides = side_folders(folder)
        places = sides or [folder if (folder / MANIFEST).exists() else folder / "0"]
        manifests = [json.loads((place / MANIFEST).read_bytes()) for place in places]
        environments = [manifest["environment"] for manifest in manifests]
        targets = map(_target, manifests)
        commits = (
            (e.get("git_commit") or "")[:8] + ("+" if e.get("git_dirty") else "") for e in environments
        )
        yield Stored(
            manifests[0]["started"][:16].replace("T", " "),
            str(folder),
            "ab" if sides else "run" if places == [folder] else "run -m",
            ", ".join(dict.fromkeys(targets)),
            ", ".join(dict.fromkeys(commits)),
        )


def _target(manifest: dict[str, Any]) -> str:
    target = decode_spec(manifest.get("experiment") or {}, manifest["overrides"]).side.named_target
    return str(target if isinstance(target, PathsTarget) else manifest["config"]["suite"]["name"])
