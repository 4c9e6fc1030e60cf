"""The `benchmark` fixture for an environment that has neither pytest-benchmark nor pytest-codspeed."""

import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from benchctl.worker.sources.pytest_timing import Arguments, Rounds, Timing


class FixtureAlreadyUsed(Exception):
    pass


class BenchmarkFixture:
    enabled, disabled, skipped, has_error = True, False, False, False

    def __init__(self, item: Any, timing: Timing, passes_arguments_to_setup: bool) -> None:
        self.name, self.fullname = item.name, item.nodeid
        mark, called_with = item.get_closest_marker("benchmark"), getattr(item, "callspec", None)
        self.group = mark.kwargs.get("group") if mark else None
        self.params, self.param = getattr(called_with, "params", None), getattr(called_with, "id", None)
        self.extra_info: dict[str, Any] = {}
        self.stats: _Stats | None = None
        self.passes_arguments_to_setup = passes_arguments_to_setup
        """pytest-codspeed passes `pedantic`'s arguments to its set-up, and pytest-benchmark does not."""
        self._timing = timing
        self._cleanup_callbacks: list[Callable[[], None]] = []

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not args:  # Each plugin has its own name for the first argument.
            args = (kwargs.pop("function_to_benchmark", None) or kwargs.pop("target"),)
        return self._time(partial(self._timing.time_calls, *args, **kwargs))

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[..., Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        given = args, kwargs or {}
        if min(rounds, iterations) < 1 or warmup_rounds < 0 or (setup and iterations > 1):
            raise ValueError("rounds and iterations must be positive, and a setup allows only one iteration")
        if setup and (self.passes_arguments_to_setup or needs_arguments(setup)):
            setup = partial(setup, *given[0], **given[1])

        def make_arguments() -> Arguments:
            made = setup() if setup else None
            if made and any(given):
                raise TypeError("setup cannot return the arguments if args or kwargs are given")
            return made or given

        terms = Rounds(make_arguments, bool(setup), teardown, iterations * (rounds + warmup_rounds))
        return self._time(partial(self._timing.time_rounds, target, terms))

    def _time(self, time: Callable[[], Any]) -> Any:
        if self.stats:
            raise FixtureAlreadyUsed("the benchmark fixture can be used only once in a test")
        output = time()
        if self._timing.samples:
            self.stats = _Stats(self, self._timing.samples, self._timing.batch)
        return output

    def weave(self, target: Any, **options: object) -> None:
        weave(self, target, **options)

    patch = weave

    def clean_up(self) -> None:
        while self._cleanup_callbacks:
            self._cleanup_callbacks.pop()()


def needs_arguments(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except (TypeError, ValueError) as error:
        return isinstance(error, TypeError)  # The other error means that it has no signature.
    return False


def weave(fixture: Any, target: Any, **_options: object) -> None:
    """Patches `target`, so that the test's next call of it is the one that is timed."""
    name = target if isinstance(target, str) else f"{target.__module__}.{target.__qualname__}"
    owner_name, _, attribute = name.rpartition(".")
    owner, original = pkgutil.resolve_name(owner_name), pkgutil.resolve_name(name)
    stored = inspect.getattr_static(owner, attribute)

    def restore() -> None:
        setattr(owner, attribute, stored)

    def timed(*args: Any, **kwargs: Any) -> Any:
        restore()
        return fixture(original, *args, **kwargs)

    fixture._cleanup_callbacks.append(restore)
    setattr(
        owner, attribute, staticmethod(timed) if isinstance(stored, staticmethod | classmethod) else timed
    )


class _Stats(dict[str, Any]):
    """Tests read the statistics by key, by attribute, and through a further `stats`, so all three work."""

    def __init__(self, fixture: BenchmarkFixture, samples: list[float], batch: int) -> None:
        import statistics

        q1, _, q3 = statistics.quantiles(samples) if len(samples) > 1 else samples * 3
        mean, stddev = statistics.fmean(samples), statistics.stdev(samples) if len(samples) > 1 else 0
        inner = [s for s in samples if q1 - 1.5 * (q3 - q1) <= s <= q3 + 1.5 * (q3 - q1)] or samples
        by_iqr, by_stddev = len(samples) - len(inner), sum(abs(s - mean) > stddev for s in samples)
        self.update(min=min(samples), max=max(samples), mean=mean, median=statistics.median(samples))
        self.update(q1=q1, q3=q3, iqr=q3 - q1, stddev=stddev, ld15iqr=min(inner), hd15iqr=max(inner))
        self.update(iqr_outliers=by_iqr, stddev_outliers=by_stddev, outliers=f"{by_stddev};{by_iqr}")
        self.update(total=sum(samples), ops=1 / mean if mean else 0.0)
        self.update(rounds=len(samples), iterations=batch, data=samples, sorted_data=sorted(samples))
        names = ("name", "fullname", "group", "param", "params", "extra_info")
        self.update({name: getattr(fixture, name) for name in names})
        vars(self).update(self, stats=self, has_error=False)

    def as_dict(self, **_options: object) -> dict[str, Any]:
        return {**self, "stats": dict(self)}
