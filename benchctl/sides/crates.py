"""Gives a side's crates a folder to be built in, which holds their dependencies, ready built."""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from benchctl.sides.cache import cached
from benchctl.sides.side import Side
from benchctl.spec.targets import CompiledTarget


def crates_of(side: Side) -> list[Path]:
    paths = side.target.paths if isinstance(side.target, CompiledTarget) else ()
    folders = (Path(side.env.folder or ".", path) for path in paths)
    return [folder for folder in folders if (folder / "Cargo.toml").is_file()]


def built_apart(side: Side, target: Path) -> Side:
    """In a folder that the sides shared, the build of one would replace the other's, or pass for it."""
    for crate in crates_of(side):
        # The worker builds the crate again, and reports any failure.
        with suppress(subprocess.CalledProcessError, FileNotFoundError):
            _copy_dependencies(crate, side, target)
    return replace(side, env=replace(side.env, variables={**side.env.variables, **_building_in(target)}))


def _building_in(folder: Path) -> dict[str, str]:
    return {"CARGO_TARGET_DIR": str(folder), "CARGO_BUILD_BUILD_DIR": str(folder)}


def _copy_dependencies(crate: Path, side: Side, target: Path) -> None:
    def cargo(folder: Path, *words: str) -> bytes:
        environment = {**os.environ, **side.env.variables, **_building_in(folder)}
        return subprocess.run(
            ["cargo", *words], cwd=crate, env=environment, capture_output=True, check=True
        ).stdout

    metadata = json.loads(cargo(target, "metadata", "--format-version=1"))
    # A dependency that the project has vendored may differ between revisions under one version.
    packages, project = metadata["packages"], side.env.scratch or metadata["workspace_root"]
    own = [p for p in packages if not p["source"] or Path(p["manifest_path"]).is_relative_to(project)]

    def build(folder: Path) -> None:
        cargo(folder, "bench", "--no-run")
        cargo(folder, "clean", "--profile=bench", *(f"--package={package['name']}" for package in own))

    # cargo itself builds again whatever else has changed, such as a flag, so the key need not hold that.
    key = cargo(target, "--version"), sorted(package["id"] for package in packages if package not in own)
    with cached(key, build) as built:
        shutil.copytree(built, target, symlinks=True, dirs_exist_ok=True)
