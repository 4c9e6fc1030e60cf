"""Imports an optional library, or says which extra brings it."""

import json
from importlib import import_module
from typing import Any

from benchctl.common import shell
from benchctl.common.errors import Skip


def require(module: str, needed_by: str, extra: str, remark: str = "", hardware: str = "") -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        raise Skip(
            f"{needed_by} needs {hardware}the extra '{extra}'{remark}: {_install_command(extra)}"
        ) from None


def _install_command(extra: str) -> str:
    """Names the place that this copy came from, because the name benchctl on PyPI is not ours."""
    from importlib.metadata import distributions

    records = (distribution.read_text("direct_url.json") for distribution in distributions(name="benchctl"))
    origin = json.loads(next(filter(None, records), "{}"))
    if "url" not in origin:
        return f"pip install {shell.quote(f'.[{extra}]')} in benchctl's source folder"
    url = origin["url"]
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    editable = "-e " if origin.get("dir_info", {}).get("editable") else ""
    return f"pip install {editable}{shell.quote(f'benchctl[{extra}] @ {url}')}"
