"""The messages between the engine and a worker, and how they travel.

A worker must start quickly. So messages are plain classes, which mypy checks as it would dataclasses,
and they go by marshal, which is built in: importing dataclasses or json would double a worker's start.
"""

from __future__ import annotations

import marshal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import IO, Any, Generic, Literal, TypeVar, dataclass_transform

    Point = dict[str, Any]
    _Reply = TypeVar("_Reply", covariant=True)

    @dataclass_transform(kw_only_default=True)
    class Message: ...

    class Request(Message, Generic[_Reply]):
        """Answered by that reply, or by a TrialFailure."""

else:

    class Message:
        def __init__(self, **fields):
            vars(self).update(fields)

    class Request(Message):
        def __class_getitem__(cls, _reply):
            return cls


class TrialFailure(Message):
    status: Literal["skipped", "failed"]
    reason: str
    traceback: str | None = None


class Loaded(Message):
    device: str


class Load(Request[Loaded]):
    """Open a backend, and import the workload."""

    backend: str
    device: str | None
    import_paths: list[str]
    first_paths: Sequence[str] = ()
    """They win over every other, also over those that a workload or pytest puts first."""
    target: dict[str, Any] | None = None
    """The target's `kind` chooses its sources, which read its other fields. None opens only the backend."""
    pickled: bytes | None = None
    scratch: str | None = None
    shared_folder: str = ""
    """For what all of a side's processes share."""
    spare_paths: Sequence[str] = ()
    """Where benchctl's own dependencies lie."""
    in_turns: bool = False


class Report(Message):
    """What a backend says of its device."""

    fields: dict[str, Any]


class Describe(Request[Report]):
    topic: Literal["device", "timer", "ceilings"]


class Imports(Message):
    files: dict[str, str]
    """Of each module imported since this was last asked."""
    standard_library: str
    preloadable: list[str]
    """The libraries' modules that a parent could import in its place."""


class ListImports(Request[Imports]): ...


class Harness(Message):
    files: dict[str, list[str]]
    """Each benchmark's name has the absolute paths of the files that drive it, and its own file is first."""
    failures: dict[str, str]
    """Those of the names that stand for a file that could not be loaded have the reason here."""


class ListHarness(Request[Harness]): ...


class CheckedPoints(Message):
    points: list[Point]
    """As they will be stored."""
    convert: bool
    """Whether they hold a value such as a Path, which is stored as text."""
    needing_own_process: Sequence[str] = ()
    broken: Sequence[str] = ()
    """The names of benchmarks, and of files that cannot be imported."""


class CheckPoints(Request[CheckedPoints]):
    points: list[Point]
    null_axes: list[str]
    has_partner: bool = False


class Ready(Message):
    """How a workload behaved while it warmed up."""

    call_s: float
    batch: int
    on_gpu: bool = False
    has_threads: bool
    computes_alone: bool
    has_python_threads: bool = False
    is_slow: bool = False
    other_devices: Sequence[dict[str, Any]] = ()
    """Those of the array libraries that it uses, besides its backend."""


class Begin(Request[Ready]):
    """A trial is this, any number of Sample, and Finish."""

    point: Point
    convert: bool = False
    warmup_s: float = 0
    sampling_s: float = 0
    timer: str = "wall"
    cache: str = "warm"
    skip_on_oom: bool = False
    in_turns: bool = False
    core: int | None = None
    slow_s: float = float("inf")
    """A second call that takes this long is the trial's only sample."""
    profiles: bool = False
    saves_in: str | None = None
    """A folder for the outputs of the first call and the last."""


class Sampled(Message):
    seconds: list[float]


class Sample(Request[Sampled]):
    """Call for `lead_s` untimed, then take `count` samples. Without a count, for the trial's whole time."""

    lead_s: float = 0
    count: int | None = None
    is_kept: bool = True
    batch: int | None = None
    is_pinned: bool = False


class Finished(Message):
    fields: dict[str, Any]
    """Those of a Trial that the worker knows."""


class Finish(Request[Finished]): ...


class Preloaded(Message):
    can_fork: bool
    packages: list[str]


class Preload(Request[Preloaded]):
    """This and the following are for a parent, which forks workers."""

    modules: list[str]


class Child(Message):
    pid: int
    exit_code: int | None = None


class Fork(Request[Child]):
    """The worker's three standard streams have been sent ahead, over a socket."""

    folder: str
    variables: dict[str, str]
    own_paths: list[str]


class Poll(Request[Child]):
    pid: int


# A worker's first line. Whatever comes before it was printed while the interpreter started.
GREETING = b"\0benchctl worker\n"  # A line with its process id follows.
_MARSHAL_VERSION = 4  # Read alike by every Python since 3.4.
_LENGTH_BYTES = 8


def send(stream: IO[bytes], message: Message) -> None:
    body = marshal.dumps((type(message).__name__, vars(message)), _MARSHAL_VERSION)
    stream.write(len(body).to_bytes(_LENGTH_BYTES, "big") + body)
    stream.flush()


def receive(stream: IO[bytes]) -> Message | None:
    """The next message, or None once the other end has gone."""
    length = int.from_bytes(stream.read(_LENGTH_BYTES), "big")
    body = stream.read(length)
    if not body or len(body) < length:
        return None
    kind, fields = marshal.loads(body)
    message: Message = globals()[kind](**fields)
    return message
