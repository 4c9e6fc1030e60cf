"""The source for a function or a torch module that is called with the inputs of another function."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from benchctl.common.notices import Kind
from benchctl.worker.inputs.maker import InputMaker
from benchctl.worker.inputs.subjects import FunctionSubject, ModuleSubject, Subject
from benchctl.worker.inputs.workload import FreshInputs
from benchctl.worker.loading import load_callable, split_reference
from benchctl.worker.seeding import seeded_alike
from benchctl.worker.sources import Benchmark
from benchctl.worker.sources.arguments import Signature, of_function, parameters_of

if TYPE_CHECKING:
    from benchctl.common.protocol import Begin, Finished, InputTerms, Point
    from benchctl.worker.sources import Measure


def benchmark_with_inputs(target: dict[str, Any]) -> Benchmark:
    """Each file is imported under the same seed, so that data at its top is the same on every side."""

    def loaded(part: dict[str, Any]) -> Any:
        with seeded_alike():
            return load_callable(part["reference"], part.get("pickled"))

    make_inputs, inputs_name = loaded(target["inputs"]), split_reference(target["inputs"]["reference"])[1]
    reference_class = loaded(target["model"]) if target["model"] else None
    code, name = loaded(target), split_reference(target["reference"])[1]
    of_inputs, of_code = of_function(make_inputs, inputs_name), of_function(code, name)
    signature = _joined(of_inputs, of_code)

    def run(begin: Begin, measure: Measure) -> Finished:
        point = signature.arguments(begin.point) if begin.convert else begin.point
        inputs_point = _taken_by(of_inputs, point, takes_the_rest=True)

        def build(backend: Any) -> tuple[Subject, InputMaker]:
            supplied = {"backend": backend, "device": backend.device, "seed": 0}
            supplied = {p.name: supplied[p.name] for p in parameters_of(make_inputs) if p.name in supplied}
            maker = InputMaker(make_inputs, inputs_name, inputs_point | supplied, backend)
            keywords = {a: v for a, v in _taken_by(of_code, point).items() if a not in inputs_point}
            if not isinstance(code, type):
                return FunctionSubject(code, keywords), maker
            reference = reference_class or code
            return ModuleSubject(code, keywords, reference, _init_inputs_of(reference), backend.device), maker

        workload = FreshInputs(build, begin.inputs or _terms_of_a_lone_side())
        finished = measure(lambda: workload, answer=workload.answer, meter=workload.meter)
        _drop_mixed_peaks(finished.fields)
        notices = [Kind.SEED_IGNORED(name=inputs_name)] if workload.ignores_seed else []
        for notice in (
            *notices,
            *([Kind.WEIGHTS_ADOPTED(name=target["reference"])] if workload.has_adopted else []),
        ):
            finished.fields.setdefault("notices", []).append({"kind": notice.kind, "message": notice.message})
        return finished

    return Benchmark(run, [], check=lambda request: signature.check(request.points, request.null_axes))


def _joined(of_inputs: Signature, of_code: Signature) -> Signature:
    """The axes are the arguments of the inputs' function, and any of the code's that it does not fill."""
    axes = [parameter for parameter in of_inputs.parameters if parameter.name != "seed"]
    names = {parameter.name for parameter in axes}
    named = [p for p in of_code.parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    axes += [parameter.replace(default=None) for parameter in named if parameter.name not in names]
    owner = f"{of_inputs.owner} or {of_code.owner}"
    return Signature(owner, "argument", axes, of_code.hints | of_inputs.hints)


def _taken_by(signature: Signature, point: Point, takes_the_rest: bool = False) -> Point:
    if takes_the_rest and any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters):
        return dict(point)
    names = {parameter.name for parameter in signature.parameters}
    return {axis: value for axis, value in point.items() if axis in names}


def _init_inputs_of(reference: type) -> Callable[[], Any]:
    """A file without that function has a module whose constructor takes nothing."""
    function: Callable[[], Any] = getattr(sys.modules.get(reference.__module__), "get_init_inputs", list)
    return function


def _terms_of_a_lone_side() -> InputTerms:
    return {
        "first_seed": random.SystemRandom().getrandbits(30),
        "may_scale": True,
        "kept_calls": 0,
        "changed_arguments": [],
        "constant_outputs": [],
        "adopts_weights": False,
    }


def _drop_mixed_peaks(fields: dict[str, Any]) -> None:
    """These figures span several calls, so they would hold the making of inputs and the kept outputs."""
    for peak in filter(None, map(fields.get, ("host_memory", "device_memory"))):
        peak |= dict.fromkeys(("later_call_bytes", "growth_bytes"))
