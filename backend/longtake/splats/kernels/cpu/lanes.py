"""Sixteen float32 values that Numba treats as one, so that a kernel shades a block of pixels at a time.

LLVM maps them to the processor's vector registers, however wide. Its automatic vectoriser cannot be relied on
for this: a splat covers too few pixels to pay for the checks and remainders that it adds to a loop.
Arithmetic mixes lanes with plain numbers. Everything here works only inside compiled functions.
"""

import operator
from collections.abc import Callable
from math import factorial, log
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from longtake.splats.kernels import numbers
from longtake.splats.kernels.cpu.compile import overloaded

WIDTH = 16
_LN_2 = log(2)
Lanes = Any  # for annotations

_FLOAT = ir.FloatType()
_FLOATS, _INTEGERS = ir.VectorType(_FLOAT, WIDTH), ir.VectorType(ir.IntType(32), WIDTH)
_FAST = ("arcp", "contract", "nsz", "reassoc")


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_LANES = _LanesType()


def _vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """`value` as it is if it is lanes, or else copied to every lane."""
    if kind == _LANES:
        return value
    first = builder.insert_element(_FLOATS(None), context.cast(builder, value, kind, types.float32), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _operation(result: Any = _LANES) -> Callable[[Callable], Any]:
    """Turn `emit(builder, *vectors)` into a function that kernels can call with lanes or numbers."""

    def decorate(emit: Callable) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = zip(cgutils.unpack_tuple(builder, packed[0]), signature.args[0], strict=True)
            return emit(builder, *(_vector(context, builder, value, kind) for value, kind in values))

        def typed(typing_context: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), generate

        typed.__name__ = emit.__name__
        return intrinsic(typed)

    return decorate


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, values, fastmath=_FAST)


def _overload(instruction: str, *operators: Callable) -> None:
    apply = _operation()(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FAST))
    for each in operators:
        overload(each)(lambda a, b: (lambda a, b: apply(a, b)) if _LANES in (a, b) else None)


_overload("fadd", operator.add, operator.iadd)
_overload("fsub", operator.sub, operator.isub)
_overload("fmul", operator.mul)
_overload("fdiv", operator.truediv)
_overload("fmul", operator.and_)
overload(operator.neg)(lambda a: (lambda a: 0 - a) if a == _LANES else None)


def _overload_comparison(symbol: str, comparison: Callable) -> None:
    """Its result has 1 in the lanes where it holds, and 0 in the others."""
    apply = _operation()(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(symbol, a, b), _FLOATS))
    overload(comparison)(lambda a, b: (lambda a, b: apply(a, b)) if _LANES in (a, b) else None)


for _each in {"<": operator.lt, "<=": operator.le, "==": operator.eq, ">=": operator.ge, ">": operator.gt}.items():
    _overload_comparison(*_each)


@_operation()
def full(builder: Any, value: Any) -> Any:
    return value


@_operation()
def if_above(builder: Any, a: Any, b: Any, value: Any) -> Any:
    """`value` where a > b, and zero elsewhere."""
    return builder.select(builder.fcmp_ordered(">", a, b), value, _FLOATS(None))


@_operation(types.boolean)
def any_above(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">", a, b), ir.IntType(WIDTH))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


@_operation()
def minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_operation()
def absolute(builder: Any, a: Any) -> Any:
    return _call(builder, "fabs", _FLOATS, a)


@_operation(types.float32)
def total(builder: Any, a: Any) -> Any:
    return _call(builder, "vector.reduce.fadd", _FLOAT, _FLOAT(0), a)


@_operation()
def exp2(builder: Any, a: Any) -> Any:
    """2 ** a to a few parts in a million, for a from -126 to 127: a series for the fraction, bits for the rest."""
    whole = _call(builder, "rint", _FLOATS, a)
    fraction, series = builder.fsub(a, whole), _FLOATS(None)
    for power in reversed(range(6)):
        coefficient = _FLOATS([log(2) ** power / factorial(power)] * WIDTH)
        series = builder.fadd(builder.fmul(series, fraction, flags=_FAST), coefficient, flags=_FAST)
    exponent = builder.shl(builder.fptosi(whole, _INTEGERS), _INTEGERS([23] * WIDTH))
    return builder.bitcast(builder.add(builder.bitcast(series, _INTEGERS), exponent), _FLOATS)


@_operation()
def _root(builder: Any, a: Any) -> Any:
    return _call(builder, "sqrt", _FLOATS, a)


@_operation()
def _chosen(builder: Any, condition: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", condition, _FLOATS(None)), a, b)


@_operation()
def _exponent(builder: Any, a: Any) -> Any:
    """The whole power of two that is nearest to a positive `a`."""
    bits = builder.bitcast(builder.fmul(a, _FLOATS([2**0.5] * WIDTH)), _INTEGERS)
    return builder.sitofp(builder.sub(builder.lshr(bits, _INTEGERS([23] * WIDTH)), _INTEGERS([127] * WIDTH)), _FLOATS)


def _clamp(x: Lanes, least: Lanes, most: Lanes) -> Lanes:
    return minimum(_chosen(x > least, x, least), most)


def _log(x: Lanes) -> Lanes:
    x = numbers.clamp(x, 1e-37, 1e37)
    whole = _exponent(x)
    near_one = x * exp2(-whole)
    t = (near_one - 1) / (near_one + 1)
    return whole * _LN_2 + 2 * t * (1 + t * t * (1 / 3 + t * t * (1 / 5 + t * t / 7)))


# Shared maths may call these with lanes or with plain numbers.
for _plain, _wide in {
    numbers.sqrt: lambda x: _root(x),
    numbers.exp: lambda x: exp2(numbers.clamp(x / _LN_2, -126, 126)),
    numbers.log: _log,
    numbers.clamp: _clamp,
    numbers.where: lambda condition, x, y: _chosen(condition, x, y),
}.items():
    overloaded(_plain, _wide, _LANES)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _FLOATS.as_pointer())


@intrinsic
def load(typing_context: Any, array: Any, start: Any) -> Any:
    """The lanes from flat index `start` of a contiguous float32 array. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4, typ=_FLOATS)

    return _LANES(array, types.intp), generate


@intrinsic
def store(typing_context: Any, array: Any, start: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.intp, _LANES), generate
