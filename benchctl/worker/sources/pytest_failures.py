"""Turns pytest's report of a failure into one that is safe to store.

Results get shared, and the values of variables, arguments and the environment may be secrets. So a stored
traceback holds only what Python's own would: the source lines, and the exception's message.
"""

import re

import pytest

from benchctl.common.errors import ReportedFailure, Skip

TRACEBACK_OPTIONS = {"tbstyle": "short", "showlocals": False, "fulltrace": False}
"""These replace the project's options, because pytest's longer styles print arguments and variables."""

# pytest explains a failed assert by the values of its operands, in the remaining lines of the exception.
# Those lines begin with "E", or with "|" in a group of exceptions.
_ASSERT_EXPLANATION = re.compile(r"^(E| *\|) +(?:AssertionError: )?assert .*(?:\n\1(?: .*)?$)*", re.MULTILINE)


def error_of(report: pytest.TestReport | pytest.CollectReport) -> Exception:
    if report.skipped:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "it is expected to fail"
        return Skip(reason.removeprefix("Skipped: "))
    traceback = _ASSERT_EXPLANATION.sub(r"\1   AssertionError", report.longreprtext)
    return ReportedFailure(_reason_in(traceback), traceback)


def _reason_in(traceback: str) -> str:
    error_line = re.search(r"^E (.*)", traceback, re.MULTILINE)
    if not error_line:
        return traceback.strip().partition("\n")[0]
    reason = error_line[1].strip()
    statements = re.findall(r"\bassert\b.*", traceback[: error_line.start()])
    if reason == "AssertionError" and statements:  # Without a message, only the source says what failed.
        return f"{reason}: {statements[-1]}"
    return reason
