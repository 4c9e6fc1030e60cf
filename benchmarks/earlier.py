"""Lets a benchmark hold this version of benchctl against an earlier one."""

import os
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
