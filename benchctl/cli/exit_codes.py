"""What each exit code means. Scripts depend on these."""

from enum import IntEnum


class ExitCode(IntEnum):
    DONE = 0
    GATE_FAILED = 1
    BAD_INPUT = 2
    TRIAL_FAILED = 3
    OWN_FAULT = 70
    INTERRUPTED = 130
    OUTPUT_CLOSED = 141
