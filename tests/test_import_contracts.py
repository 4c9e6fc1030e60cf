"""Each import contract fails when it is broken, so that none is a check that cannot fail."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from support import ROOT

# Each contract has a file, and an import that the contract forbids there.
BREACHES = {
    "Imports run one way": ("benchctl/analysis/rates.py", "benchctl.views.units"),
    "No modules import each other": ("benchctl/spec/overrides.py", "benchctl.spec.operands"),
    "The engine's parts import one way": ("benchctl/engine/launch/locks.py", "benchctl.engine.memory_probe"),
    "The core knows no suite": ("benchctl/views/machine.py", "benchctl_suites.kmeans"),
    "Suites use only the public names": ("benchctl_suites/kmeans/fit.py", "benchctl.common.limits"),
    "The engine loads no workload and no device library": ("benchctl/engine/packages.py", "torch"),
    "A worker runs in an interpreter with nothing installed": ("benchctl/worker/pinning.py", "yaml"),
    "Backends and suites load neither Hydra nor rich": ("benchctl/backends/cpu.py", "rich"),
    "The engine neither composes configs nor draws": ("benchctl/engine/tuning.py", "hydra"),
    "Only the command line parses arguments, or talks to the terminal": (
        "benchctl/api/results.py",
        "argparse",
    ),
}


@pytest.mark.thorough
@pytest.mark.parametrize("contract", BREACHES)
def test_a_forbidden_import_breaks_its_contract(tmp_path, contract):
    shutil.copytree(ROOT / "benchctl", tmp_path / "benchctl")
    shutil.copytree(ROOT / "suites", tmp_path / "benchctl_suites")
    file, module = BREACHES[contract]
    with (tmp_path / file).open("a") as source:
        source.write(f"\nimport {module}\n")

    command = [shutil.which("lint-imports", path=os.path.dirname(sys.executable)), "--no-cache"]
    done = subprocess.run(
        [*command, "--config", ROOT / "pyproject.toml"],
        cwd=tmp_path,
        env={**os.environ, "COLUMNS": "200"},
        capture_output=True,
        encoding="utf-8",
    )
    assert f"{contract} BROKEN" in done.stdout, done.stdout


def test_every_contract_has_a_breach():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    assert [contract["name"] for contract in contracts] == list(BREACHES)
