"""In small repositories made at random, each side runs its own code under one harness."""

import os
import random

import pytest

from projects import ONCE, Environment, commit_all, pyproject
from support import strict_json

LAYOUTS = {"flat": ("", ""), "src": ("", "src/"), "member": ("libs/one/", "libs/one/src/")}
INSTALLS = ["absent", "editable", "copy", "path file", "PYTHONPATH"]
PLACES = ["benchmarks/", "tests/perf/", "{code}pkg/benchmarks/", "{code}pkg/", ""]
BENCHMARK = """
import subprocess, sys
import pkg
from {helper} import SCALE

def measured():
    child = subprocess.check_output([sys.executable, "-c", "import pkg; print(pkg.total())"])
    return SCALE + 1000 * {edition} + 10 * pkg.total() + int(child)
"""
ENDINGS = {
    "bench_it.py": "def bench_it(): return measured()",
    "test_it.py": "def test_it(benchmark): benchmark(measured)",
}
TOTAL = "from . import core, bench_tools\ndef total(): return {} + core.PART + bench_tools.PART"
CASES = int(os.environ.get("BENCHCTL_TEST_REPOSITORIES", 10))


@pytest.mark.parametrize("seed", range(CASES))
def test_a_planted_change_is_seen_under_one_harness(inline, tmp_path, monkeypatch, seed):
    choose = random.Random(seed).choice
    (home, code), install = LAYOUTS[choose(list(LAYOUTS))], INSTALLS[seed % len(INSTALLS)]
    place, name = choose(PLACES).format(code=code), choose(list(ENDINGS))
    is_in_package, is_apart = "pkg/" in place, place.endswith(("benchmarks/", "perf/"))
    helper = f"{place.removeprefix(code).replace('/', '.')}sizes" if is_in_package else "sizes"

    def benchmark(edition):
        return BENCHMARK.format(helper=helper, edition=edition) + ENDINGS[name]

    files = {
        f"{home}pyproject.toml": pyproject(backend="hatchling"),
        f"{code}pkg/__init__.py": TOTAL.format(0),
        f"{code}pkg/core.py": "PART = 1",
        f"{code}pkg/bench_tools.py": "PART = 0\ndef time_ago(): pass",
        f"{place}sizes.py": "SCALE = 100",
        place + name: benchmark(1),
    }
    commit_all(inline, {f"{place}__init__.py": "", **files} if is_in_package else files)
    plantings = {
        "__init__.py": TOTAL.format(4),
        "core.py": "PART = 5",
        "bench_tools.py": "PART = 4\ndef time_ago(): pass",
    }
    planted = choose(list(plantings))
    inline.write(f"{code}pkg/{planted}", plantings[planted])
    inline.write(place + name, benchmark(edition := choose([1, 2])))
    # A module beside a benchmark is known to be its helper only in a folder that is set apart.
    inline.write(f"{place}sizes.py", f"SCALE = {(scale := choose([100, 200]) if is_apart else 100)}")

    environment = Environment(inline.path / ".venv", choose(["pip", "uv"]))
    if install in ("editable", "copy"):
        environment.install(*["--editable"] * (install == "editable"), inline.path / home)
    if install == "path file":
        (environment.site_packages / "own.pth").write_text(str(inline.path / code))
    if install == "PYTHONPATH":
        monkeypatch.setenv("PYTHONPATH", str(inline.path / code))

    target = choose([place + name, place or "."])
    done = inline.benchctl("ab", target, "-k", "_it", *ONCE, "--format", "json", code=None)
    assert done.returncode == 0, done.stdout + done.stderr
    (case,) = strict_json(done.stdout)["cases"]
    harness = scale + 1000 * edition
    assert case["outputs_reason"] == f"output is {harness + 11} against {harness + 55}", done.stderr
