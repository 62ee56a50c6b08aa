"""Niantic's SPZ, version 3: splats in a quarter of the bytes, a property at a time, and gzipped. Y is up in it."""

import gzip
import struct
from collections.abc import Iterable
from math import isqrt
from pathlib import Path

import numpy as np

from longtake.formats.splats import Splats
from longtake.formats.transform import transformed

_Y_UP_FROM_Z_UP = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
_VERSION, _ANTIALIASED = 3, 1
_POSITION_BITS = 23  # and a sign
_LEAST_LOG_SCALE, _LOG_SCALE_STEP = -10.0, 1 / 16
_COLOR_GAIN = 0.15


def write(path: Path, chunks: Iterable[Splats]) -> int:
    """Returns how many of the splats are too small or too large for the format, and so are misshapen."""
    means, log_sizes, packed = [], [], []
    for chunk in chunks:
        splats = transformed(chunk, _Y_UP_FROM_Z_UP)
        means.append(splats.means.astype(np.float32))
        log_sizes.append(splats.log_scales.max(1))
        packed.append(_packed(splats))
    count, degree = sum(map(len, means)), isqrt(splats.harmonics.shape[1]) - 1
    _, whole_bits = np.frexp(max(np.abs(each).max(initial=0.5) for each in means))
    fraction_bits = max(_POSITION_BITS - int(whole_bits), 0)

    with path.open("wb") as raw, gzip.GzipFile("", "wb", 1, raw, mtime=0) as file:  # more effort gains little
        file.write(struct.pack("<4sIIBBBx", b"NGSP", _VERSION, count, degree, fraction_bits, _ANTIALIASED))
        for column in ((_fixed_point(each, fraction_bits) for each in means), *zip(*packed, strict=True)):
            file.writelines(each.tobytes() for each in column)

    sizes, least = np.concatenate(log_sizes), max(_LEAST_LOG_SCALE, -fraction_bits * np.log(2))
    return int(np.count_nonzero((sizes < least) | (sizes > _LEAST_LOG_SCALE + 256 * _LOG_SCALE_STEP)))


def _packed(splats: Splats) -> tuple[np.ndarray, ...]:
    """What follows the positions, in the file's order."""
    return (
        _bytes(255 * splats.opacities),
        _bytes(255 * (0.5 + _COLOR_GAIN * splats.harmonics[:, 0])),
        _bytes((splats.log_scales - _LEAST_LOG_SCALE) / _LOG_SCALE_STEP),
        _smallest_three(splats.quaternions),
        _bytes(128 * (1 + splats.harmonics[:, 1:])),
    )


def _bytes(values: np.ndarray) -> np.ndarray:
    return values.round().clip(0, 255).astype(np.uint8)


def _fixed_point(means: np.ndarray, fraction_bits: int) -> np.ndarray:
    """[N, 3, 3] bytes."""
    steps = np.ldexp(means, fraction_bits).round().clip(-(2**_POSITION_BITS), 2**_POSITION_BITS - 1)
    return steps.astype("<i4")[..., None].view(np.uint8)[..., :3]


def _smallest_three(quaternions: np.ndarray) -> np.ndarray:
    """[N] from the top bit down: which of x, y, z and w is largest, then a sign and 9 bits for each of the others."""
    xyzw = np.roll(quaternions, -1, axis=1) / np.linalg.norm(quaternions, axis=1, keepdims=True)
    largest = np.abs(xyzw).argmax(1)
    is_largest = np.arange(4) == largest[:, None]
    others = xyzw[~is_largest].reshape(-1, 3) * np.sign(xyzw[is_largest])[:, None]
    fields = (others < 0) << 9 | (511 * np.sqrt(2) * np.abs(others)).round().astype(np.int64)
    return (largest.astype(np.int64) << 30 | fields @ (1 << 20, 1 << 10, 1)).astype("<u4")
