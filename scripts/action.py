"""The GitHub Action's step: installs benchctl apart from the project, and runs gate.py there."""

import os
import subprocess
import sys
import venv
from pathlib import Path

# These settings of pip are meant for the project's own packages.
_PROJECTS_SETTINGS = ("PIP_CONSTRAINT", "PIP_REQUIRE_HASHES", "PIP_TARGET", "PIP_PREFIX", "PIP_USER")


def main() -> int:
    source, temporary = Path(__file__).resolve().parent.parent, Path(os.environ["RUNNER_TEMP"])
    python = temporary / "benchctl" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not python.exists():
        venv.create(temporary / "benchctl", with_pip=True, symlinks=sys.platform != "win32")
        variables = {k: v for k, v in os.environ.items() if k not in (*_PROJECTS_SETTINGS, "GH_TOKEN")}
        subprocess.run([python, "-I", "-m", "pip", "install", "--quiet", source], env=variables, check=True)
    cache = {"BENCHCTL_CACHE_DIR": str(temporary / "benchctl-cache"), "BENCHCTL_CACHE_GB": "2"}
    gate = [str(python), "-I", str(source / "scripts" / "gate.py"), sys.executable]
    return subprocess.call(gate, env={**cache, **os.environ})


if __name__ == "__main__":
    sys.exit(main())
