"""Turns an exception into the reason and the traceback that are stored with a trial."""

import os

from benchctl.common.errors import ReportedFailure, Skip, UsageError, describe
from benchctl.common.protocol import TrialFailure

# An exception's text may quote a whole input, and every failed trial stores it in the journal.
_MAX_REASON_CHARS = 2_000
MAX_TRACEBACK_CHARS = 10_000
_PHASE_ATTRIBUTE = "benchctl_phase"


def mark_phase(error: BaseException, phase: str) -> None:
    """Notes on the error in which phase of a trial it was raised, so that the reason can say so."""
    vars(error)[_PHASE_ATTRIBUTE] = phase


def failure_of(error: BaseException) -> TrialFailure:
    if isinstance(error, Skip):
        return TrialFailure(status="skipped", reason=str(error) or "skipped without a reason")
    if isinstance(error, UsageError):
        return TrialFailure(status="failed", reason=str(error))
    if isinstance(error, ReportedFailure):
        reason, details = str(error), error.details
    else:
        phase = getattr(error, _PHASE_ATTRIBUTE, None)
        reason = f"{describe(error)} (in {phase})" if phase else describe(error)
        details = _workload_traceback(error)
    return TrialFailure(
        status="failed",
        reason=reason[:_MAX_REASON_CHARS],
        traceback=details[-MAX_TRACEBACK_CHARS:] if details else None,
        timeout_s=error.timeout_s if isinstance(error, ReportedFailure) else None,
    )


def _workload_traceback(error: BaseException) -> str:
    """Leaves out the frames of the worker and of the import system, which tell the user nothing."""
    import traceback

    report = traceback.TracebackException.from_exception(error)
    hidden_prefixes = (os.path.dirname(__file__), "<frozen")
    workload_frames = [frame for frame in report.stack if not frame.filename.startswith(hidden_prefixes)]
    report.stack[:] = workload_frames or report.stack[-1:]
    return "".join(report.format())
