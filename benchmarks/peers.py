"""Other tools' verdicts on the calls of known.py, at a threshold of 1% and otherwise at their defaults.

Each function gives, for each scale, the verdict against scale 1 and the seconds that it took to reach.
They need `pip install pyperf pytest-benchmark asv virtualenv`.
"""

import json
import os
import re
import subprocess
import sys
import time

from command import HERE


def _timed(folder, *words, scale=1):
    env = {**os.environ, "PYTHONPATH": str(HERE), "SCALE": str(scale), "PYTHONDONTWRITEBYTECODE": "1"}
    began = time.monotonic()
    done = subprocess.run([sys.executable, "-m", *words], cwd=folder, env=env, capture_output=True, text=True)
    return done, time.monotonic() - began


def _checked(folder, *words, scale=1):
    done, took_s = _timed(folder, *words, scale=scale)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout, took_s


def pyperf(folder, kind, scales):
    def record(name, scale):
        setup = f"import known; call = known.CALLS[{kind!r}]({scale})"
        return _checked(folder, "pyperf", "timeit", "--copy-env", "-s", setup, "call()", "-o", name)[1]

    baseline_s = record("a.json", 1)
    for scale in scales:
        took_s = record(f"b{scale}.json", scale)
        said, compared_s = _checked(
            folder, "pyperf", "compare_to", "--min-speed=1", "a.json", f"b{scale}.json"
        )
        change = re.search(r"x (slower|faster)", said)
        yield change[1] if change else "same", baseline_s + took_s + compared_s


def pytest_benchmark(folder, kind, scales):
    """It has no verdict but a failed gate, and so never says faster."""
    test = f"def test(benchmark): benchmark(known.CALLS[{kind!r}](float(os.environ['SCALE'])))"
    (folder / "test_known.py").write_text(f"import os, known\n{test}\n")
    baseline_s = _checked(folder, "pytest", "--benchmark-save=a")[1]
    for scale in scales:
        done, took_s = _timed(
            folder, "pytest", "--benchmark-compare", "--benchmark-compare-fail=median:1%", scale=scale
        )
        is_slower = "Performance has regressed" in done.stdout + done.stderr
        if done.returncode and not is_slower:
            sys.exit(done.stdout + done.stderr)
        yield "slower" if is_slower else "same", baseline_s + took_s


def asv(folder, kind, scales):
    """`asv continuous --interleave-rounds` on two commits. Making its environment is left out of the time."""
    git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    subprocess.run([*git, "init", "-q", "-b", "main"], cwd=folder, check=True)
    for number, scale in enumerate([1, *scales]):
        (folder / "subject.py").write_text(
            f"{(HERE / 'known.py').read_text()}\nSCALE = {scale}  # {number}\n"
        )
        for step in (["add", "subject.py"], ["commit", "-qm", "scale"], ["tag", f"v{number}"]):
            subprocess.run([*git, *step], cwd=folder, check=True)
    (folder / "benchmarks").mkdir()
    (folder / "benchmarks/__init__.py").write_text(
        f"import subject\ndef setup():\n    global call\n    call = subject.CALLS[{kind!r}](subject.SCALE)\n"
        "def time_call():\n    call()\n"
    )
    copy = "import shutil, site, sys; shutil.copy(sys.argv[1], site.getsitepackages()[0])"
    config = {
        "version": 1,
        "project": "subject",
        "repo": ".",
        "branches": ["main"],
        "environment_type": "virtualenv",
    }
    config |= {"build_command": [], "uninstall_command": []}
    config |= {"install_command": [f'python -c "{copy}" {{build_dir}}/subject.py']}
    (folder / "asv.conf.json").write_text(json.dumps(config))
    _checked(folder, "asv", "machine", "--yes")
    _timed(folder, "asv", "setup")  # It exits 1 even when it succeeds.
    for number in range(1, len(scales) + 1):
        done, took_s = _timed(
            folder, "asv", "continuous", "--interleave-rounds", "--factor=1.01", "v0", f"v{number}"
        )
        said = re.search(r"PERFORMANCE (DECREASED|INCREASED)|NOT SIGNIFICANTLY CHANGED", done.stdout)
        if not said or "failed" in done.stdout:
            sys.exit(done.stdout + done.stderr)
        yield {"DECREASED": "slower", "INCREASED": "faster", None: "same"}[said[1]], took_s
