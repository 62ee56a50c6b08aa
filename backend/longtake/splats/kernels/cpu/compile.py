"""How the kernels are compiled: cached on disk, without Python's checks on division."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from longtake.splats.kernels.binding import Binder

# Numba notices a change to a kernel's own file, but not to the helpers that it took from the others.
_HERE = Path(__file__).parents[1]
_SOURCES = sorted([*_HERE.glob("*.py"), *_HERE.glob("cpu/*.py")])
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()
numba.config.CACHE_DIR = str(Path(numba.config.CACHE_DIR or _HERE / "__pycache__") / _DIGEST[:12])

# Everything but the assumptions that no value is NaN or infinite: a broken Gaussian must fail its tests.
_OPTIONS = {"error_model": "numpy", "fastmath": {"afn", "arcp", "contract", "nsz", "reassoc"}}
# Only explicit prange loops are threaded; looking for other parallelism would double the time to compile.
_ONLY_PRANGE = dict.fromkeys(("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil"), False)
_BINDER = Binder(numba.njit(forceinline=True, **_OPTIONS))


def overloaded(plain: Any, special: Any, kind: Any) -> None:
    """Kernels that call `plain` get `special` instead if any argument is of that `kind`."""
    options = {"forceinline": True, **_OPTIONS}
    numba.extending.overload(plain, options, strict=False)(lambda *kinds: special if kind in kinds else plain)
    _BINDER.compiled[plain] = plain


def serial[F: Callable](function: F) -> F:
    return numba.njit(_BINDER.copy(function), cache=True, **_OPTIONS)


def threaded[F: Callable](function: F) -> F:
    return numba.njit(_BINDER.copy(function), cache=True, parallel=dict(_ONLY_PRANGE), **_OPTIONS)
