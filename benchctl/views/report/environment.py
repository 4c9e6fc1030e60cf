"""Lists the circumstances of each result, side by side."""

from collections.abc import Iterator, Mapping, Sequence

from benchctl.common.records import LARGEST, value_text
from benchctl.views import units
from benchctl.views.report.figure import Result, Section
from benchctl.views.table import Column, Table

_RUN_KEYS = ("repeats", "isolation", "timer", "cache", "size")


def environment(results: Sequence[Result]) -> Section:
    facts = [dict(_facts_of(result)) for result in results]
    keys = list(dict.fromkeys(key for result_facts in facts for key in result_facts))
    columns = [
        Column(result.name, [result_facts.get(key, units.UNKNOWN) for key in keys])
        for result, result_facts in zip(results, facts, strict=True)
    ]
    if not keys:
        return Section("Environment", ["None was recorded."])
    return Section("Environment", [], tables=[Table([], [Column("", keys), *columns])])


def _facts_of(result: Result) -> Iterator[tuple[str, str]]:
    run = result.run
    settings = {
        "overrides": " ".join(run.overrides),
        "seed": run.seed,
        **{k: run.config.get(k) for k in _RUN_KEYS},
    }
    for key, value in {**run.environment, **settings}.items():
        yield from _flat(key, value)


def _flat(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _flat(f"{name}: {key}", item)
    elif name == "devices" and isinstance(value, list):
        for device in (item for item in value if isinstance(item, Mapping)):
            place = " on ".join(str(device[key]) for key in ("backend", "device") if key in device)
            yield from _flat(place, {k: v for k, v in device.items() if k not in ("backend", "device")})
    elif isinstance(value, int | float) and abs(value) < LARGEST and name.endswith(("_bytes", "_per_s")):
        yield name, units.figure(value, name.rpartition(" ")[2])
    elif value not in (None, "", []):
        yield name, value_text(value)
