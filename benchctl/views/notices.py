"""Warnings in a command's JSON."""

from collections.abc import Iterable
from typing import Any

from benchctl.common.notices import Notice


def notices_json(notices: Iterable[Notice]) -> dict[str, Any]:
    """Returns each warning twice: as a sentence for people, and as data for programs."""
    listed = [{"kind": n.kind, "message": n.message, "cases": list(n.cases)} for n in notices]
    return {"warnings": [notice["message"] for notice in listed], "notices": listed}
