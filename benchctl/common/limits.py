"""These limits keep bad input from using up memory.

Each is far above real use, and docs/reference/results.md lists them.
"""

from benchctl.common.errors import UsageError

FILE_BYTES = 256_000_000
"""This limits what is held in memory whole: a document, a compressed file once unpacked, a journal's line."""
JOURNAL_BYTES = 16_000_000_000
NESTING = 100
CASES = 100_000


def check_case_count(count: int, what: str) -> None:
    """Call this with a grid's size before expanding it."""
    if count > CASES:
        raise UsageError(f"{what} has {count:,} cases, and the limit is {CASES:,}")
