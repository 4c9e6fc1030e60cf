"""Joins the warnings that several cases, files or sides have in common."""

from collections.abc import Iterable

from benchctl.common.notices import Notice


def merged(notices: Iterable[Notice]) -> list[Notice]:
    """Returns each warning once, with the cases of all its copies, so that no sentence is printed twice."""
    cases: dict[tuple[str, str], list[str]] = {}
    for notice in notices:
        cases.setdefault((notice.kind, notice.message), []).extend(notice.cases)
    return [Notice(kind, message, tuple(dict.fromkeys(names))) for (kind, message), names in cases.items()]
