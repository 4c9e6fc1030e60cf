"""What is read around a trial's calls, outside their time."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    class Meter(Protocol):
        def before_sample(self) -> None: ...

        def after_sample(self) -> None: ...

        def fields(self, sample_count: int) -> dict[str, Any]:
            """For the trial's record. Only the last `sample_count` samples were kept."""
