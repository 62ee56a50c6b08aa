"""How the kernels are compiled: cached on disk, without Python's checks on division."""

from collections.abc import Callable
from typing import TypeVar

import numba

F = TypeVar("F", bound=Callable)

# Everything but the assumptions that no value is NaN or infinite: a broken Gaussian must fail its tests.
_OPTIONS = {"error_model": "numpy", "fastmath": {"afn", "arcp", "contract", "nsz", "reassoc"}}
# Only explicit prange loops are threaded; looking for other parallelism would double the time to compile.
_ONLY_PRANGE = dict.fromkeys(("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil"), False)


def helper(function: F) -> F:
    """Part of a kernel."""
    return numba.njit(function, forceinline=True, **_OPTIONS)


def serial(function: F) -> F:
    return numba.njit(function, cache=True, **_OPTIONS)


def threaded(function: F) -> F:
    return numba.njit(function, cache=True, parallel=dict(_ONLY_PRANGE), **_OPTIONS)
