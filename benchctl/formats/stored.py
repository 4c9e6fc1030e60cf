"""A quick look at the results in a folder, by their manifests alone."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchctl.formats.folders import side_folders
from benchctl.storage.folder import HISTORY, MANIFEST


class Stored(NamedTuple):
    date: str
    folder: str
    command: str
    target: str
    commit: str


def stored_in(parent: Path) -> list[Stored]:
    """The oldest first. What is no sound result is left out."""
    return sorted(found for folder in parent.glob("*/") for found in _described(folder))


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
        suites, found = ([manifest[key] for manifest in manifests] for key in ("config", "environment"))
        targets = (" ".join(own["suite"].get("benchmarks") or [own["suite"]["name"]]) for own in suites)
        commits = ((own.get("git_commit") or "")[:8] + "+" * bool(own.get("git_dirty")) for own in found)
        yield Stored(
            manifests[0]["started"][:16].replace("T", " "),
            str(folder),
            "ab" if sides else "run" if places == [folder] else "run -m",
            ", ".join(dict.fromkeys(targets)),
            ", ".join(dict.fromkeys(commits)),
        )
