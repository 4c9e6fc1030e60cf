"""examples/plugin, built and installed by pip."""

import shutil
import subprocess
import sys

from support import QUICK, ROOT


def test_the_example_plugin_adds_a_suite_and_a_backend(project, tmp_path):
    source = shutil.copytree(
        ROOT / "examples/plugin", tmp_path / "source"
    )  # A build writes beside its source.
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", *offline]
    subprocess.run([*pip, "--target", tmp_path / "site-packages", source], check=True)
    shutil.rmtree(source)
    env = {"PYTHONPATH": str(tmp_path / "site-packages")}
    project.benchctl("run", "suite=hashing", "repeats=1", "isolation=round", *QUICK, env=env)
    ran = {(t["params"]["backend"], t["params"]["algorithm"], t["status"]) for t in project.journal()}
    assert ran == {(backend, name, "ok") for backend in ("cpu", "threads") for name in ("sha256", "blake2b")}
    assert '"threads":' in (project.path / "results/a/run.json").read_text()
