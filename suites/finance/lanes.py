"""Vectors of float64 for Numba kernels.

LLVM will not vectorise a recurrence across parameter sets, nor prefetch, nor bypass the cache, so the
kernels say so themselves. These are LLVM's portable vectors, which it maps to AVX2, AVX-512 or NEON.
`+ - * /` work on them, with a scalar on the right too. Indices count from the start of a row-major
array of any rank, and are not checked.
"""

import hashlib
import operator
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

AHEAD = 256
"""How many values ahead to prefetch. Unaided, one core keeps too few loads in flight to use the memory."""

_DOUBLE, _I32, _I64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_SOURCES = [Path(__file__), *sorted(Path(__file__).parent.glob("cpu_*.py"))]
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:8]


def compiled(**options: object) -> Callable[[Callable[..., Any]], Any]:
    """`njit`, cached on disk."""

    def decorate(function: Callable[..., Any]) -> Any:
        # Numba notices edits to a function's own file only, and would go on timing an old kernel.
        function.__qualname__ += f"_{_DIGEST}"
        return numba.njit(cache=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)

    return decorate


def helper(**options: object) -> Callable[[Callable[..., Any]], Any]:
    """`njit` for a function that only kernels call. Without a way in from Python it compiles sooner."""
    return partial(numba.njit, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes({width})")


register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _vector(kind.width)))


def _vector(width: int, element: Any = _DOUBLE) -> Any:
    return ir.VectorType(element, width)


def _spread(builder: Any, scalar: Any, width: int) -> Any:
    first = builder.insert_element(_vector(width, scalar.type)(None), scalar, _I32(0))
    return builder.shuffle_vector(first, first, _vector(width, _I32)(None))


def _address(pointee: Any, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the element that the first two arguments, an array and an index, name."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), pointee.as_pointer())


def _define_operator(function: Any, instruction: str) -> None:
    def result(a: Any, b: Any) -> Any:
        return a if isinstance(a, Lanes) and b in (a, types.float64) else None

    def emit(_context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = arguments
        b = b if b.type == a.type else _spread(builder, b, signature.return_type.width)
        return getattr(builder, instruction)(a, b, flags=["contract"])  # Allows fused multiply-adds, only.

    type_callable(function)(lambda _context: result)
    lower_builtin(function, Lanes, types.Any)(emit)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)

_operation: Callable[[Any], Any] = intrinsic(prefer_literal=True)


def fixed(number: int) -> Any:
    """An argument that carries a positive number in its type, so that a kernel is compiled for it."""
    return np.empty(0, [("room", f"S{number}")])  # A record, because Numba is slow to recognise plain text.


@_operation
def value_of(_typing: Any, fixed_number: Any) -> Any:
    def emit(context: Any, *_call: Any) -> Any:
        return context.get_constant(types.intp, fixed_number.dtype.size)

    return types.intp(fixed_number), emit


@_operation
def on_stack(_typing: Any, length: Any) -> Any:
    """An array that the compiler may keep in registers. It must not outlive the function that makes it."""
    kind = types.float64[::1]

    def emit(context: Any, builder: Any, *_call: Any) -> Any:
        array, count = context.make_array(kind)(context, builder), length.literal_value
        memory = cgutils.alloca_once(builder, ir.ArrayType(_DOUBLE, count))
        data = builder.bitcast(memory, array.data.type)
        populate_array(array, data, shape=[_I64(count)], strides=[_I64(8)], itemsize=8, meminfo=None)
        return array._getvalue()

    return kind(length), emit


@_operation
def splat(_typing: Any, value: Any, width: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _spread(builder, arguments[0], width.literal_value)

    return Lanes(width.literal_value)(types.float64, width), emit


@_operation
def load(_typing: Any, array: Any, index: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_address(_vector(width.literal_value), context, builder, *call), align=8)

    return Lanes(width.literal_value)(array, types.intp, width), emit


@_operation
def gather(_typing: Any, array: Any, index: Any, offsets: Any) -> Any:
    """A lane for each of a tuple of offsets from `index`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base, lanes = _address(_DOUBLE, context, builder, signature, arguments), _vector(len(offsets))(None)
        for lane, offset in enumerate(cgutils.unpack_tuple(builder, arguments[2])):
            lanes = builder.insert_element(lanes, builder.load(builder.gep(base, [offset])), _I32(lane))
        return lanes

    return Lanes(len(offsets))(array, types.intp, offsets), emit


@_operation
def store(_typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(arguments[2].type, context, builder, signature, arguments), 8)

    return types.void(array, types.intp, lanes), emit


@_operation
def stream(_typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """A store past the caches, which spares reading the line first. The address must be a multiple of
    the vector's size, and `end_streams` must follow."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(arguments[2].type, context, builder, signature, arguments)
        stored = builder.store(arguments[2], address, 8 * lanes.width)
        stored.set_metadata("nontemporal", builder.module.add_metadata([_I32(1)]))

    return types.void(array, types.intp, lanes), emit


@_operation
def end_streams(_typing: Any) -> Any:
    def emit(_context: Any, builder: Any, *_call: Any) -> None:
        builder.fence("seq_cst")

    return types.void(), emit


@_operation
def prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """Harmless beyond the array's end."""

    def emit(context: Any, builder: Any, *call: Any) -> None:
        address = _address(ir.IntType(8), context, builder, *call)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])  # To read, into all caches, as data.

    return types.void(array, types.intp), emit


@_operation
def next_ticket(_typing: Any, counter: Any, previous: Any) -> Any:
    """Add one to an array's first integer, atomically, and return what it was.

    `previous` is unused. Without it, Numba may take the call for a constant and move it out of its loop.
    """

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", data, _I64(1), "monotonic")

    return types.int64(counter, previous), emit


@_operation
def lane(_typing: Any, lanes: Any, index: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return types.float64(lanes, types.intp), emit


@_operation
def total(_typing: Any, lanes: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        terms = [builder.extract_element(arguments[0], _I32(index)) for index in range(lanes.width)]
        while len(terms) > 1:
            terms = list(map(builder.fadd, terms[: len(terms) // 2], terms[len(terms) // 2 :]))
        return terms[0]

    return types.float64(lanes), emit


@_operation
def where_less(_typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return a(a, a, a, a), emit


def _on_bits(change: Callable[[Any, Any, Callable[[int], Any]], Any]) -> Any:
    """An operation that rewrites each lane's 64 bits."""

    def operation(_typing: Any, lanes: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            integers = _vector(lanes.width, _I64)
            bits = builder.bitcast(arguments[0], integers)
            return builder.bitcast(
                change(builder, bits, lambda value: integers([value] * lanes.width)), arguments[0].type
            )

        return lanes(lanes), emit

    return _operation(operation)


absolute = _on_bits(lambda builder, bits, each: builder.and_(bits, each(2**63 - 1)))
mantissa = _on_bits(
    lambda builder, bits, each: builder.or_(
        builder.and_(bits, each(2**_MANTISSA_BITS - 1)), each(_EXPONENT_BIAS << _MANTISSA_BITS)
    )
)
"""m in [1, 2), of a positive normal number m * 2^e."""
shifted_exponent = _on_bits(
    lambda builder, bits, each: builder.or_(
        builder.lshr(bits, each(_MANTISSA_BITS)), each(_EXPONENT_BIAS + _MANTISSA_BITS << _MANTISSA_BITS)
    )
)
"""e + EXPONENT_SHIFT, of the same. AVX2 cannot convert 64-bit integers, so e goes into 2^52's bits."""
EXPONENT_SHIFT = 2.0**_MANTISSA_BITS + _EXPONENT_BIAS
