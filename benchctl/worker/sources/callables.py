"""The source for one function or workload class, whose arguments or fields are the axes."""

from __future__ import annotations

from benchctl.common.errors import UsageError
from benchctl.worker.loading import file_of, load_callable, split_reference
from benchctl.worker.sources import UNNAMED, Benchmark
from benchctl.worker.sources.functions import measure_function

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from benchctl.common.protocol import Begin, Finished, Load, Point
    from benchctl.worker.sources import Measure, Serve
    from benchctl.worker.sources.arguments import Signature


def find(load: Load, serve: Serve) -> None:
    assert load.target
    reference = load.target["reference"]
    if load.target.get("inputs"):
        from benchctl.worker.sources.with_inputs import benchmark_with_inputs  # It needs NumPy.

        serve({UNNAMED: benchmark_with_inputs(load.target)})
        return
    if load.is_seeded:
        from benchctl.worker.seeding import seeded_alike

        with seeded_alike():
            target = load_callable(reference, load.target.get("pickled"))
    else:
        target = load_callable(reference, load.target.get("pickled"))
    if isinstance(target, type):
        serve({UNNAMED: _class_benchmark(target, reference)})
    else:
        serve({UNNAMED: _function_benchmark(target, split_reference(reference)[1])})


def _class_benchmark(cls: type, reference: str) -> Benchmark:
    """A workload class drives the code under test, so its file is the harness."""
    if hasattr(cls, "forward") and not hasattr(cls, "run"):
        raise UsageError(
            f"{reference} needs inputs: define get_inputs in its file, or name a function with --inputs"
        )
    for method in ("setup", "run"):
        if not callable(getattr(cls, method, None)):
            raise UsageError(f"{reference} has no {method} method; a workload needs setup(backend) and run()")

    def signature() -> Signature:
        from benchctl.worker.sources.arguments import of_class

        return of_class(cls)

    file = file_of(cls)
    return _benchmark(signature, lambda point, measure: measure(lambda: cls(**point)), [file] if file else [])


def _function_benchmark(function: Callable[..., Any], name: str) -> Benchmark:
    """A plain function is itself the code under test, so it has no harness."""

    def signature() -> Signature:
        from benchctl.worker.sources.arguments import of_function

        return of_function(function, name)

    return _benchmark(signature, lambda point, measure: measure_function(function, name, point, measure), [])


def _benchmark(
    signature: Callable[[], Signature], measure_at: Callable[[Point, Measure], Finished], harness: list[str]
) -> Benchmark:
    """Reads the signature only on demand, because that imports inspect and typing, which are slow."""

    def run(begin: Begin, measure: Measure) -> Finished:
        return measure_at(signature().arguments(begin.point) if begin.convert else begin.point, measure)

    return Benchmark(run, harness, check=lambda request: signature().check(request.points, request.null_axes))
