"""What the tests beside pytest and asv share: a log of what a suite did, and interpreters to run it in."""

import json
import os
import subprocess
import sysconfig
import venv
from pathlib import Path

_SLOW_PLUGINS = ("hypothesis", "_hypothesis", "anyio", "pytest_cov", "pytest_xdist", "xdist", "hydra")

NOTES = """
    import json, os

    def note(owner, *event):
        with open(os.environ["EVENTS"], "a") as file:
            print(json.dumps([owner, repr(event)]), file=file)
"""


def events_in(file):
    """Returns each owner's events in order."""
    events = {}
    for owner, event in map(json.loads, Path(file).read_text().splitlines()):
        events.setdefault(owner, []).append(event)
    return events


def pattern_of(events):
    """Keeps one of any run of events that is repeated straight away, since benchctl chooses how often."""
    kept = []
    for event in events:
        kept.append(event)
        for length in range(1, len(kept) // 2 + 1):
            if kept[-length:] == kept[-2 * length : -length]:
                del kept[-length:]
                break
    return kept


def python_without(folder, *packages):
    """Returns an interpreter that has all that this one has, but for these packages and some slow plugins."""
    return _python(folder, lambda name: not name.startswith((*packages, *_SLOW_PLUGINS)))


def python_with(folder, *packages):
    return _python(folder, lambda name: name.startswith(packages))


def _python(folder, is_kept):
    venv.create(folder, symlinks=True)
    (own_packages,) = Path(folder).glob("lib/*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if is_kept(entry.name):
            (own_packages / entry.name).symlink_to(entry)
    return str(Path(folder, "bin", "python"))


def run_in(project, python, *arguments, events, **variables):
    variables["PYTEST_XDIST_WORKER"] = ""  # pytest-benchmark is off under xdist.
    done = subprocess.run(
        [python, "-P", "-m", *map(str, arguments)],
        cwd=project.path,
        env={**os.environ, "EVENTS": str(events), "PYTHONDONTWRITEBYTECODE": "", **variables},
        capture_output=True,
        encoding="utf-8",
        timeout=280,
    )
    assert Path(events).exists(), done.stdout + done.stderr
    return done
