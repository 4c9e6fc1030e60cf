"""The messages between the engine and a worker, and how they travel.

A worker must start quickly. So messages are plain classes, which mypy checks as it would dataclasses,
and they go by marshal, which is built in: importing dataclasses or json would double a worker's start.
"""

from __future__ import annotations

import marshal

_KINDS: dict[str, type[Message]] = {}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import IO, Any, Generic, Literal, TypedDict, TypeVar, dataclass_transform

    Point = dict[str, Any]
    _Reply = TypeVar("_Reply", covariant=True)

    class Listed(TypedDict):
        """This is what the worker that listed a benchmark tells the engine and the later workers."""

        origin: tuple[str, ...]
        """The name of its tool comes first, and then whatever lets that tool's source load it alone."""
        family: str
        """The benchmarks of a family differ only in their parameters."""
        position: int
        fingerprint: str
        is_numbered: bool
        """The name gives a parameter by its position, and so says nothing of its value."""
        scopes: tuple[str, ...]
        """Benchmarks share fixtures as far as these are alike, so they should then run in a row."""
        timeout_s: float | None

    class InputTerms(TypedDict):
        """These are for a workload whose inputs benchctl makes."""

        first_seed: int
        may_scale: bool
        kept_calls: int
        """The worker keeps a copy of the output of up to this many timed calls, chosen at random."""
        changed_arguments: list[str]
        """The reference changes these in place, so they count as outputs."""
        constant_outputs: list[str]
        """No input changes these, so they may be a side's own tables, which must not be overwritten."""
        adopts_weights: bool

    Listing = dict[str, Listed]

    @dataclass_transform(kw_only_default=True)
    class Message: ...

    class Request(Message, Generic[_Reply]):
        """A request is answered by the reply that its type names, or by a TrialFailure."""

else:

    class Message:
        def __init__(self, **fields):
            vars(self).update(fields)

        def __init_subclass__(cls):
            _KINDS[cls.__name__] = cls

    class Request(Message):
        def __class_getitem__(cls, _reply):
            return cls


class TrialFailure(Message):
    status: Literal["skipped", "failed"]
    reason: str
    traceback: str | None = None
    timeout_s: float | None = None


class Loaded(Message):
    device: str
    unmatched: Sequence[str] = ()
    """This process has none of the parameters that the listing gives for these benchmarks."""


class Load(Request[Loaded]):
    """The worker opens a backend, and imports the target."""

    backend: str
    device: str | None
    import_paths: list[str]
    first_paths: Sequence[str] = ()
    """These paths win over all others, even over those that a workload or pytest puts first."""
    target: dict[str, Any] | None = None
    """The target's `kind` chooses its sources, which read its other fields. None opens only the backend."""
    scratch: str | None = None
    shared_folder: str = ""
    """All processes of a side share this folder, for caches such as that of asv's setup_cache."""
    lent_packages: dict[str, str] | None = None
    """Each of these packages can be imported from the folder given, which is in benchctl's environment."""
    in_turns: bool = False
    listing: Listing | None = None
    """With a listing, the worker loads just those benchmarks, and gives them those names."""
    has_listing_seed: bool = False
    """The worker was started with the hash seed of the one that made the listing."""
    is_seeded: bool = False
    """The target's import and each set-up then begin with the same random state, on every side."""
    extensions_name: str | None = None
    """torch builds this side's extensions in a folder of this name, as another side's may be named alike."""
    is_traced: bool = False
    """The worker then notes which of the code in `scratch` it runs, until a TakeTrace asks for that."""


class Trace(Message):
    modules: list[str]
    """These files, and those of the functions, are given by their places within the side's folder."""
    functions: list[tuple[str, int]]
    """Each function that has run, or whose code has been read, is given by its file and its first line."""
    read: list[str]
    written: list[str]
    is_fresh: bool
    """No earlier case has run in this process."""
    blind_spot: str | None
    """This says why more may have happened than the trace holds."""


class TakeTrace(Request[Trace]): ...


class Report(Message):
    """The fields are what a backend says of its device."""

    fields: dict[str, Any]


class Describe(Request[Report]):
    topic: Literal["device", "timer", "ceilings"]
    number_types: Sequence[str] = ()
    """A matrix product's ceiling is wanted for each of these types, besides that for float32."""


class Imports(Message):
    files: dict[str, str]
    """Each module that was imported since the last ListImports has its file here."""
    standard_library: str
    preloadable: list[str]
    """A fork server could import these modules of libraries in the worker's place."""


class ListImports(Request[Imports]): ...


class Harness(Message):
    files: dict[str, list[str]]
    """Each benchmark's name has the absolute paths of the files that drive it, and its own file is first."""
    failures: dict[str, str]
    """Those of the names that stand for a file that could not be loaded have the reason here."""


class ListHarness(Request[Harness]): ...


class CheckedPoints(Message):
    points: list[Point]
    """The points are in the form in which they will be stored."""
    convert: bool
    """A point needs converting if the workload takes a value such as a Path, which is stored as text."""
    needing_own_process: Sequence[str] = ()
    """The benchmarks with these names must not share a worker with others."""
    broken: Sequence[tuple[str, str]] = ()
    """These names stand for files that cannot be imported, and each has the reason."""
    listing: Listing | None = None
    notices: Sequence[tuple[str, str]] = ()
    """Each warning about the target has its kind and its message."""


class CheckPoints(Request[CheckedPoints]):
    points: list[Point]
    null_axes: list[str]
    has_partner: bool = False


class Ready(Message):
    """The worker says how the workload behaved while it warmed up."""

    call_s: float
    preparing_s: float = 0
    """This part of `call_s` goes on the untimed work before each call."""
    batch: int
    on_gpu: bool = False
    has_threads: bool
    computes_alone: bool
    has_python_threads: bool = False
    has_children: bool = False
    program_keeps_to_one_core: bool = False
    """The work is that of a harness's program, which neither sleeps nor computes in threads."""
    peak_bytes: int = 0
    """The process has held this much memory at most, if that is known."""
    device_share: float | None = None
    """This share of the GPU's memory is in use, by all processes together."""
    is_slow: bool = False
    other_devices: Sequence[dict[str, Any]] = ()
    """These are the devices of the array libraries that the workload uses besides its backend."""


class Begin(Request[Ready]):
    """A trial consists of this request, any number of Sample requests, and Finish."""

    point: Point
    convert: bool = False
    warmup_s: float = 0
    sampling_s: float = 0
    timer: str = "wall"
    cache: str = "warm"
    skip_on_oom: bool = False
    keeps_own_timeout: bool = True
    """A benchmark's own timeout holds unless the user has chosen one."""
    in_turns: bool = False
    core: int | None = None
    slow_s: float = float("inf")
    """A second call that takes this long is the trial's only sample."""
    profiles: bool = False
    native_profiler: str | None = None
    """This is the path of py-spy, which is installed beside benchctl and not in the worker's environment."""
    output_folder: str | None = None
    """The outputs of the first call and of the last are saved in this folder."""
    max_saved_values: int = 0
    """Of a larger output, only a sample is saved."""
    reports_waits: bool = False
    """The trial's fields then have each sample's wait for a core, where that is not the workload's doing."""
    stays_seeded: bool = False
    """The stand-in for the system's entropy then also serves the calls, which are not timed."""
    pauses_after_set_up: bool = False
    """The reply is then a SetUp, and the first call waits for a WarmUp."""
    inputs: InputTerms | None = None


class SetUp(Message): ...


class WarmUp(Request[Ready]): ...


LONG_LIFE_CALLS, LONG_LIFE_S = 1000, 1.0
"""A process that has timed this many calls, or calls for this long, is long-lived."""


class Sampled(Message):
    seconds: list[float]
    has_lived_enough: bool = True
    waited_s: float = 0
    """The worker waited this long for a core while it answered."""


class Sample(Request[Sampled]):
    """The worker calls for `lead_s` untimed, then takes `count` samples, or samples for `sampling_s`."""

    lead_s: float = 0
    count: int | None = None
    is_kept: bool = True
    is_pinned: bool = False
    until_long_lived: bool = False


class OutputSaved(Message): ...


class SaveOutput(Request[OutputSaved]):
    """The worker saves the output of its latest call in this folder."""

    folder: str


class Finished(Message):
    fields: dict[str, Any]
    """These are the fields of a Trial that the worker knows."""


class Finish(Request[Finished]): ...


class Preloaded(Message):
    can_fork: bool
    packages: list[str]
    """The server has imported these, or has looked for them in vain."""


class Preload(Request[Preloaded]):
    """This request and the following ones go to a fork server, and not to a worker."""

    modules: list[str]


class Child(Message):
    pid: int
    exit_code: int | None = None


class Fork(Request[Child]):
    """The worker's three standard streams have been sent ahead, over a socket."""

    folder: str
    variables: dict[str, str]
    own_paths: list[str]
    python: str
    site_paths: list[str]
    """With these, `python` is of an environment that lies on the server's, and the worker moves into it."""


class Poll(Request[Child]):
    pid: int


# This is a worker's first line. Whatever comes before it was printed while the interpreter started.
GREETING = b"\0benchctl worker\n"  # A line with its process id follows.
_MARSHAL_VERSION = 4  # Every Python since 3.4 reads this version, and a side may run another Python.
_LENGTH_BYTES = 8


def send(stream: IO[bytes], message: Message) -> None:
    body = marshal.dumps((type(message).__name__, vars(message)), _MARSHAL_VERSION)
    stream.write(len(body).to_bytes(_LENGTH_BYTES, "big") + body)
    stream.flush()


def receive(stream: IO[bytes]) -> Message | None:
    """Returns the next message, or None once the other end has gone."""
    length = int.from_bytes(stream.read(_LENGTH_BYTES), "big")
    body = stream.read(length)
    if not body or len(body) < length:
        return None
    kind, fields = marshal.loads(body)
    message: Message = _KINDS[kind](**fields)
    return message
