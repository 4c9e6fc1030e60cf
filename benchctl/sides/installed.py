"""What an environment has installed, by the records that its installer left."""

import csv
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import PathDistribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name


@dataclass(frozen=True)
class Distribution:
    name: str
    version: str
    record_folder: Path
    """This is its .dist-info or .egg-info."""

    def files(self) -> list[Path]:
        """Returns what the installer put into the environment for it."""
        site, record = self.record_folder.parent, self.record_folder / "RECORD"
        if record.is_file():
            names = [row[0] for row in csv.reader(record.read_text(encoding="utf-8").splitlines()) if row]
        else:  # An egg records only its top-level names.
            tops = (PathDistribution(self.record_folder).read_text("top_level.txt") or "").split()
            names = [name for top in tops for name in (top, f"{top}.py")]
        return [self.record_folder, *(Path(os.path.normpath(site / name)) for name in names)]

    @cached_property
    def top_modules(self) -> set[str]:
        site = self.record_folder.parent
        tops = (file.relative_to(site).parts[0] for file in self.files() if file.is_relative_to(site))
        return {top.partition(".")[0] for top in tops}

    def requirements(self) -> list[Requirement]:
        return list(parsed_requirements(PathDistribution(self.record_folder).requires or ()))

    def moved_to(self, site: Path) -> "Distribution":
        return replace(self, record_folder=site / self.record_folder.name)

    def source_url(self) -> str | None:
        """Returns the URL that it was installed from, as a requirement would spell it."""
        with suppress(OSError, ValueError, KeyError):
            origin = json.loads((self.record_folder / "direct_url.json").read_bytes())
            url, vcs, subdirectory = str(origin["url"]), origin.get("vcs_info"), origin.get("subdirectory")
            url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else url
            return f"{url}#subdirectory={subdirectory}" if subdirectory else url
        return None

    def source_folder(self) -> Path | None:
        """Returns the local folder that it was installed from, whether or not as an editable install."""
        with suppress(OSError, ValueError, KeyError):
            origin = json.loads((self.record_folder / "direct_url.json").read_bytes())
            if "dir_info" in origin:
                return Path(
                    url2pathname(urlsplit(origin["url"]).path), origin.get("subdirectory", "")
                ).resolve()
        return None


def distributions_in(folders: Iterable[Path]) -> dict[str, Distribution]:
    """Goes by the folders' names where it can, since reading hundreds of METADATA files takes a while."""
    distributions: dict[str, Distribution] = {}
    for folder in filter(Path.is_dir, folders):
        for entry in sorted(os.listdir(folder)):
            stem, _, suffix = entry.rpartition(".")
            if suffix in ("dist-info", "egg-info"):
                name, version, *_ = [*stem.split("-"), ""]
                version = version or PathDistribution(folder / entry).version or ""
                name = canonicalize_name(name)
                distributions.setdefault(name, Distribution(name, version, folder / entry))
    return distributions


def parsed_requirements(texts: Iterable[object]) -> Iterator[Requirement]:
    """Passes over what is no requirement, which the installer has refused or will refuse by itself."""
    for text in texts:
        with suppress(InvalidRequirement):
            yield Requirement(str(text))


def path_lines(pth_file: Path) -> dict[str, Path | None]:
    """Returns each line of a .pth file with the folder that it names, or with None if it is code."""
    lines = [line.rstrip() for line in os.fsdecode(pth_file.read_bytes()).splitlines()]
    return {
        line: None if line.startswith(("import ", "import\t")) else (pth_file.parent / line).resolve()
        for line in lines
        if line and not line.startswith("#")
    }
