"""Small files in each tool's layout, with made-up figures, and a quick way to read them."""

import functools
import json

from benchctl.analysis.summary import summarise
from benchctl.formats.reading import read_result
from benchctl.spec import plugins
from benchctl.storage.journal import trial_line
from support import made_trials


@functools.cache
def installed_formats():
    return [plugins.load_format(target) for target in plugins.format_targets().values()]


def read(path):
    return read_result(path, installed_formats())


def save(path, content):
    """`content` is bytes, text, or a document."""
    if not isinstance(content, bytes | str):
        content = json.dumps(content, indent=2, ensure_ascii=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def cases_of(run):
    return {summary.case.name: summary for summary in summarise(run)}


def times_of(run):
    return {name: summary.value("seconds") for name, summary in cases_of(run).items()}


def notices_of(result):
    """Returns the kind and the cases of each notice of a run or a comparison."""
    return [(notice.kind, list(notice.cases)) for notice in result.notices]


def samples_of(summary):
    return [sample for trial in summary.good_trials for sample in trial.samples]


def google_row(name, time, unit="us", **fields):
    row = {"name": name, "run_name": name, "run_type": "iteration", "iterations": 700}
    return row | {"real_time": time, "cpu_time": 3 * time, "time_unit": unit} | fields


def google(*rows):
    return {"context": {"host_name": "bench", "num_cpus": 8, "mhz_per_cpu": 24}, "benchmarks": list(rows)}


def pytest_row(fullname, data, **fields):
    stats = {"median": sorted(data)[len(data) // 2], "mean": 9.0, "rounds": len(data), "iterations": 50}
    return {
        "name": fullname.rpartition("::")[2],
        "fullname": fullname,
        "stats": stats | {"data": data},
    } | fields


def pytest_benchmark(*rows, clock_hz=3e9):
    machine = {"node": "bench", "cpu": {"brand_raw": "Abacus 9", "hz_actual": [clock_hz, 0]}}
    return {"machine_info": machine, "benchmarks": list(rows), "version": "5.1.0"}


def pyperf_benchmark(name, *processes, key="values"):
    runs = [{"warmups": [[1, 9.0]]}, *({key: values, "warmups": [[64, 9.0]]} for values in processes)]
    return {"metadata": {"name": name, "loops": 64, "inner_loops": 10}, "runs": runs}


def pyperf(*benchmarks, **metadata):
    return {"benchmarks": list(benchmarks), "metadata": metadata, "version": "1.0"}


def hyperfine_result(command, times, **fields):
    summary = {"command": command, "mean": 9.0, "stddev": None, "median": sorted(times)[len(times) // 2]}
    return summary | {"user": 0.5, "times": times, "exit_codes": [0] * len(times)} | fields


def hyperfine(*results):
    return {"results": list(results)}


def asv(results, commit="c0ffee"):
    columns = ["result", "params", "version", "started_at", "duration", "stats_q_25", "samples"]
    head = {"commit_hash": commit, "date": 86_400_000, "params": {"machine": "bench", "num_cpu": "8"}}
    return head | {"result_columns": columns, "results": results, "version": 2}


def nvbench_value(name, value):
    kind = {int: "int64", float: "float64", str: "string"}[type(value)]
    return {"name": name, "type": kind, "value": str(value)}


def nvbench_state(name, values, axes=None, device=0, **fields):
    summaries = [
        {"tag": tag, "hint": "duration", "data": [nvbench_value("value", v)]} for tag, v in values.items()
    ]
    axis_values = [nvbench_value(*item) for item in (axes or {}).items()] or None
    return {"name": name, "device": device, "axis_values": axis_values, "summaries": summaries} | fields


def nvbench(**states):
    return {
        "meta": {"version": {"json": {"major": 1, "minor": 0, "patch": 0}}},
        "devices": [{"id": 0, "name": "Made-up GPU"}],
        "benchmarks": [{"name": name, "states": found} for name, found in states.items()],
    }


_NAMED = (("añadir", 0.125), ("排序", 0.25), ("sum", 0.375))
_DOCUMENTS = {
    "google": google(*(google_row(name, time, "s") for name, time in _NAMED)),
    "pytest": pytest_benchmark(*(pytest_row(name, [time, time, 7.0]) for name, time in _NAMED)),
    "pyperf": pyperf(*(pyperf_benchmark(name, [time, 7.0], [time]) for name, time in _NAMED), unit="second"),
    "hyperfine": hyperfine(*(hyperfine_result(name, [7.0, time, time]) for name, time in _NAMED)),
    "asv": asv({f"time_{name}": [[time], [], "v1"] for name, time in _NAMED}),
    "nvbench": nvbench(
        **{name: [nvbench_state("Device=0", {"nv/cold/time/gpu/mean": t})] for name, t in _NAMED}
    ),
    "kmeans": [
        {"task": "k100-d32", "backend": "numpy", "variant": name, "repeat": 0, "seconds": time}
        | {"peak_extra_bytes": 1000, "inertia": 1.5, "n_iter": 3}
        for name, time in _NAMED
    ],
}
TEXTS = {
    name: json.dumps(document, indent=2, ensure_ascii=False) + "\n" for name, document in _DOCUMENTS.items()
}
"""Each holds three cases, with the times in TIMES."""
TEXTS["journal"] = "".join(trial_line(made_trials([time], name=name)[0]) for name, time in _NAMED)
TIMES = [time for _, time in _NAMED]
