"""Vectors of 32-bit values for the Numba kernels.

LLVM does not vectorise an argmin, so the kernels say how. These are its portable vectors, which it maps
to AVX2, AVX-512 or NEON. Indices count from the start of a row-major array of any rank, and are not checked.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, models, register_model

_FEATURES = numba.config.CPU_FEATURES
WIDTH = 32 if "+avx512f" in (codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES) else 16
"""Two registers of AVX2 or AVX-512, or four of NEON. Four such sums hide a multiply-add's latency."""
QUAD = 4
BAND = 12 if WIDTH == 32 else 6
"""The most sums that leave registers free for their operands."""

_I32, _FLOAT = ir.IntType(32), ir.FloatType()
_FLOAT_QUAD, _DOUBLE_QUAD = ir.VectorType(_FLOAT, QUAD), ir.VectorType(ir.DoubleType(), QUAD)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Vector({element})")


@register_model(Vector)  # type: ignore[untyped-decorator]
def _model(manager: Any, kind: Vector) -> Any:
    element = manager.lookup(kind.element).get_value_type()
    return models.PrimitiveModel(manager, kind, ir.VectorType(element, WIDTH))


_FLOATS = Vector(types.float32)
_operation: Callable[[Any], Any] = intrinsic


def _shuffle(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(_I32, len(lanes))(lanes))


def _in_every_lane(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, _I32(0))
    return _shuffle(builder, single, single, [0] * WIDTH)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any, pointee: Any) -> Any:
    element = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    return builder.bitcast(element, pointee.as_pointer())


def _call(builder: Any, name: str, result: Any, arguments: Any, flags: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, fastmath=flags)


@_operation
def splat(_typing: Any, value: Any) -> Any:
    return Vector(value)(value), lambda _context, builder, _signature, given: _in_every_lane(builder, *given)


@_operation
def at(_typing: Any, array: Any, index: Any) -> Any:
    """One element, without Numba's test for a negative index."""

    def emit(context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        return builder.load(
            _pointer(context, builder, array, given[0], given[1], context.get_value_type(array.dtype))
        )

    return array.dtype(array, types.intp), emit


@_operation
def load(_typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_pointer(context, builder, array, given[0], given[1], vector), align=4)

    return Vector(array.dtype)(array, types.intp), emit


@_operation
def store(_typing: Any, array: Any, index: Any, _vector: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, given: Any) -> None:
        builder.store(given[2], _pointer(context, builder, array, given[0], given[1], given[2].type), align=4)

    return types.void(array, types.intp, Vector(array.dtype)), emit


@_operation
def multiply_add(_typing: Any, _vector: Any, _factor: Any, _total: Any) -> Any:
    """vector * factor + total, in one instruction where the CPU has it."""

    def emit(_context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        vector, factor, total = given
        terms = [vector, _in_every_lane(builder, factor), total]
        return _call(builder, f"llvm.fmuladd.v{WIDTH}f32", total.type, terms)

    return _FLOATS(_FLOATS, types.float32, _FLOATS), emit


@_operation
def lesser(_typing: Any, _a: Any, _b: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        return _call(builder, f"llvm.minnum.v{WIDTH}f32", given[0].type, given, ("nnan", "nsz"))

    return _FLOATS(_FLOATS, _FLOATS), emit


@_operation
def where_less(_typing: Any, _a: Any, _b: Any, then: Any, _otherwise: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *given[:2]), *given[2:])

    return then(_FLOATS, _FLOATS, then, then), emit


@_operation
def first_least(_typing: Any, _vector: Any) -> Any:
    """The lowest lane that holds the least value. With NaN it is still some lane, and so safe as an index."""

    def emit(_context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        least = vector = given[0]
        for step in (WIDTH >> halvings for halvings in range(1, WIDTH.bit_length())):
            other = _shuffle(builder, least, least, [lane ^ step for lane in range(WIDTH)])
            least = builder.select(builder.fcmp_ordered("<", other, least), other, least)
        bits = builder.bitcast(builder.fcmp_ordered("==", vector, least), ir.IntType(WIDTH))
        lane = builder.and_(builder.cttz(bits, cgutils.false_bit), bits.type(WIDTH - 1))
        return builder.zext(lane, _I32)

    return types.int32(_FLOATS), emit


@_operation
def transpose_quads(_typing: Any, source: Any, _start: Any, _stride: Any, target: Any, _to: Any) -> Any:
    """Four rows of four values, `stride` apart in `source`, become columns of rows WIDTH apart."""

    def emit(context: Any, builder: Any, _signature: Any, given: Any) -> None:
        def quad(kind: Any, array: Any, first: Any, step: Any, row: int) -> Any:
            index = builder.add(first, builder.mul(step, step.type(row)))
            return _pointer(context, builder, kind, array, index, _FLOAT_QUAD)

        rows = [builder.load(quad(source, given[0], given[1], given[2], row), align=4) for row in range(QUAD)]
        for _ in range(2):  # Two perfect shuffles of sixteen values transpose them.
            halves = ([0, 4, 1, 5], [2, 6, 3, 7])
            rows = [_shuffle(builder, rows[row], rows[row + 2], half) for row in (0, 1) for half in halves]
        for row, values in enumerate(rows):
            builder.store(values, quad(target, given[3], given[4], given[4].type(WIDTH), row), align=4)

    return types.void(source, types.intp, types.intp, target, types.intp), emit


@_operation
def add_quad(_typing: Any, source: Any, _start: Any, sums: Any, _to: Any) -> Any:
    """Add four float32 values to four float64 sums."""

    def emit(context: Any, builder: Any, _signature: Any, given: Any) -> None:
        values = builder.load(_pointer(context, builder, source, given[0], given[1], _FLOAT_QUAD), align=4)
        place = _pointer(context, builder, sums, given[2], given[3], _DOUBLE_QUAD)
        total = builder.fadd(builder.load(place, align=8), builder.fpext(values, _DOUBLE_QUAD))
        builder.store(total, place, align=8)

    return types.void(source, types.intp, sums, types.intp), emit
