"""`benchctl new`: a starter suite that runs as it is."""

import keyword
import os
import re
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

from benchctl.cli.exit_codes import ExitCode
from benchctl.common import shell
from benchctl.common.errors import UsageError
from benchctl.spec.catalog import Catalog, find_catalog
from benchctl.views.progress import say

_WORKLOAD = '''\
"""The workload of the suite in {config}. Put your own work in place of the sort."""

import random
from dataclasses import dataclass

import benchctl


@dataclass
class Workload:
    # The fields are the axes. The suite's grid gives their values.
    n: int
    order: str

    def setup(self, backend: benchctl.Backend) -> None:
        """Not timed."""
        self.data = list(range(self.n))
        if self.order == "shuffled":
            random.Random(0).shuffle(self.data)

    def run(self) -> list[int]:
        """The call that is timed. If it changes its input, add a reset() that restores it."""
        return sorted(self.data)

    def check(self, output: list[int]) -> None:
        """Not timed. An exception fails the trial, so that a wrong answer never counts as a fast one."""
        assert output == list(range(self.n))
'''

_CONFIG = """\
name: "{name}"
description: Sorts a list
_target_: {module}.Workload

# Each combination is a case. Override an axis with suite.grid.n=10,100.
grid:
  n: [1000, 100000]
  order: [shuffled, sorted]
"""


def main(flags: Namespace) -> int:
    name = flags.name
    _refuse_unusable(name, find_catalog(None))
    module, config = _module_name(name), Path("conf/suite", f"{name}.yaml")
    files = {
        Path(f"{module}.py"): _WORKLOAD.format(config=config.as_posix()),
        config: _CONFIG.format(name=name, module=module),
    }
    _write_all_or_none(files)
    say(f"Wrote {' and '.join(map(str, files))}\nNext: {shell.join(['benchctl', 'run', f'suite={name}'])}")
    return ExitCode.DONE


def _refuse_unusable(name: str, catalog: Catalog) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name):
        raise UsageError(f"a suite's name is a letter and then letters, digits, _ or -, not {name!r}")
    if name.lower() in ("null", "true", "false", "inf", "nan"):
        raise UsageError(f"suite={name} would be read as a value; choose another name")
    if taken := catalog.suites().get(name):
        raise UsageError(f"there is a suite {name} already, in {taken}; choose another name")


def _module_name(name: str) -> str:
    """The name must hide no other module, and a suite is often named after the library that it measures."""
    plain = name.replace("-", "_")
    is_taken = os.path.lexists(plain) or os.path.lexists(f"{plain}.py") or os.path.lexists(f"src/{plain}")
    return f"bench_{plain}" if is_taken or keyword.iskeyword(plain) or find_spec(plain) else plain


def _write_all_or_none(files: dict[Path, str]) -> None:
    written = []
    for path, text in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                written.append(path)
                file.write(text)
        except OSError as error:
            for made in written:
                made.unlink()
            raise UsageError(f"cannot write {path}: {error.strerror}") from error
