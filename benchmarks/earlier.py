"""Lets a benchmark hold this version of benchctl against an earlier one."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path


def add_option(parser):
    remark = "a folder into which `pip install --no-deps --target` has put an earlier benchctl"
    parser.add_argument("--before", type=installed, metavar="FOLDER", help=remark)


def installed(text):
    if not Path(text, "benchctl_suites").is_dir():  # This version would stand in for it, unnoticed.
        raise ValueError(text)
    return Path(text).resolve()


def versions(before):
    """The environment in which Python finds each version, by its name."""
    if not before:
        return {"now": dict(os.environ)}
    path = os.pathsep.join(filter(None, [str(before), os.environ.get("PYTHONPATH")]))
    return {"now": dict(os.environ), "before": os.environ | {"PYTHONPATH": path}}


def suite_module(before, name):
    """The earlier `benchctl_suites.NAME`, in this process beside today's."""
    spec = importlib.util.spec_from_file_location("earlier_suites", before / "benchctl_suites/__init__.py")
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{spec.name}.{name}")
