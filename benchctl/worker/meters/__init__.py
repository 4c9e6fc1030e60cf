"""A meter reads something around each of a trial's samples, outside the time that is measured."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    class Meter(Protocol):
        def before_sample(self) -> None: ...

        def after_sample(self) -> None: ...

        def fields(self, sample_count: int) -> dict[str, Any]:
            """Returns fields for the trial's record. Only the last `sample_count` samples were kept."""
