"""How the kernels are compiled: once for all sizes, and cached on disk by Triton."""

import inspect
from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl

from longtake.splats.kernels import numbers
from longtake.splats.kernels.binding import Binder
from longtake.splats.kernels.numbers import Real

Pointer = Any
WARP = 32  # lanes


def _sqrt(x: Real) -> Real:
    return tl.sqrt(x)


def _exp(x: Real) -> Real:
    return tl.exp(x)


def _log(x: Real) -> Real:
    return tl.log(x)


def _clamp(x: Real, least: Real, most: Real) -> Real:
    return tl.minimum(tl.maximum(x, least), most)


def _where(condition: Real, x: Real, y: Real) -> Real:
    return tl.where(condition, x, y)


def _jit(function: Callable, **options: Any) -> Any:
    function.__globals__["tl"] = tl  # the interpreter wants it in sight, used or not
    return triton.jit(function, **options)


# The compiler takes only wrapped constants; the interpreter's arithmetic works only with bare ones.
_BINDER = Binder(_jit) if triton.knobs.runtime.interpret else Binder(_jit, tl.constexpr)
_BINDER.compiled.update(
    {getattr(numbers, each.__name__[1:]): _jit(_BINDER.copy(each)) for each in (_sqrt, _exp, _log, _clamp, _where)}
)


def kernel(function: Callable) -> Any:
    """Triton would otherwise compile again whenever a number became a multiple of 16."""
    names = [name for name, kind in inspect.get_annotations(function).items() if kind in (Pointer, Real)]
    return _jit(_BINDER.copy(function), do_not_specialize=names)
