"""A sunlit courtyard, ray traced. It shares no code with the splat rasterisers, so it can judge them.

Metres, with Z up. Every surface has procedural texture that never repeats.
"""

from math import floor, inf, sqrt

import numpy as np
from numba import njit, prange

Vector = tuple[float, float, float]

BOX, BALL, COLUMN = range(3)
PAVING, BRICK, STONE, PLANKS, MOSAIC, LEAVES = range(6)

_SUN = (0.48, -0.36, 0.8)


def _solids() -> np.ndarray:
    """A row for each: shape, centre, half size, material and sRGB colour."""
    rows = [
        (BOX, 0, 0, -1, 12, 12, 1, PAVING, 0.72, 0.66, 0.58),
        (BOX, 0, 8, 2.4, 9, 1, 2.4, BRICK, 0.72, 0.40, 0.30),
        (BOX, -8, 0, 2.9, 1, 9, 2.9, BRICK, 0.86, 0.74, 0.52),
        (BOX, 8, 0, 2.1, 1, 9, 2.1, BRICK, 0.62, 0.62, 0.66),
        (BOX, 0, -8, 2.4, 9, 1, 2.4, BRICK, 0.72, 0.40, 0.30),
        (COLUMN, 0, 0, 0.2, 1.2, 1.2, 0.2, STONE, 0.80, 0.78, 0.72),
        (COLUMN, 0, 0, 0.6, 0.35, 0.35, 0.3, STONE, 0.70, 0.70, 0.70),
        (BALL, 0, 0, 1.4, 0.55, 0.55, 0.55, MOSAIC, 0.20, 0.55, 0.80),
        (BOX, 0, 5.2, 3.1, 5.4, 0.35, 0.2, PLANKS, 0.55, 0.38, 0.24),
        (BOX, 2.3, 1.3, 0.4, 0.4, 0.4, 0.4, PLANKS, 0.78, 0.58, 0.32),
        (BOX, 2.4, 1.4, 1.05, 0.25, 0.25, 0.25, PLANKS, 0.75, 0.25, 0.20),
        (BOX, -2.6, 1.2, 0.25, 0.35, 1.0, 0.25, PLANKS, 0.25, 0.50, 0.50),
        (BALL, 1.3, -1.3, 0.25, 0.25, 0.25, 0.25, MOSAIC, 0.90, 0.60, 0.15),
    ]
    rows += [(COLUMN, x, 5.2, 1.45, 0.22, 0.22, 1.45, STONE, 0.88, 0.85, 0.78) for x in (-5, -2.5, 0, 2.5, 5)]
    for x, y, radius in ((-4.6, 3.2, 0.8), (4.9, 2.8, 0.7), (-5.6, -1.2, 0.6), (-1.4, 3.3, 0.5)):
        rows.append((COLUMN, x, y, 0.3, 0.6 * radius, 0.6 * radius, 0.3, STONE, 0.75, 0.42, 0.28))
        rows.append((BALL, x, y, 0.5 + 0.9 * radius, radius, radius, radius, LEAVES, 0.28, 0.50, 0.20))
    return np.array(rows, float)


_SOLIDS = _solids()


@njit(cache=True)
def _hash(x: float, y: float, z: float) -> float:
    """From 0 to 1, the same throughout a unit cell."""
    bits = (floor(x) * 73856093 + floor(y) * 19349663 + floor(z) * 83492791) & 0xFFFFFFFF
    for _ in range(2):
        bits = ((bits ^ (bits >> 15)) * 0x2C1B3C6D) & 0xFFFFFFFF
    return (bits ^ (bits >> 16)) / 2**32


@njit(cache=True)
def _noise(x: float, y: float, z: float, frequency: float) -> float:
    """Three octaves of value noise, about zero."""
    total = 0.0
    for octave in (frequency, 2.3 * frequency, 5.1 * frequency):
        u, v, w = x * octave, y * octave, z * octave
        for corner in range(8):
            i, j, k = corner & 1, corner >> 1 & 1, corner >> 2
            weight = abs(1 - i - u % 1) * abs(1 - j - v % 1) * abs(1 - k - w % 1)
            total += weight * (_hash(u + i, v + j, w + k) - 0.5) * sqrt(frequency / octave)
    return total


@njit(cache=True)
def _slab(start: float, step: float, half: float) -> tuple[float, float]:
    first, second = (-half - start) / (step + 1e-12), (half - start) / (step + 1e-12)
    return min(first, second), max(first, second)


@njit(cache=True)
def _round(start: Vector, step: Vector, radius: float) -> tuple[float, float]:
    a = step[0] ** 2 + step[1] ** 2 + step[2] ** 2 + 1e-12
    b = start[0] * step[0] + start[1] * step[1] + start[2] * step[2]
    discriminant = b * b - a * (start[0] ** 2 + start[1] ** 2 + start[2] ** 2 - radius**2)
    return ((-b - sqrt(discriminant)) / a, (-b + sqrt(discriminant)) / a) if discriminant > 0 else (inf, -inf)


@njit(cache=True)
def _trace(origin: Vector, ray: Vector) -> tuple[float, int]:
    """How many lengths of `ray` away the nearest solid is, and its row; -1 for the sky."""
    nearest, hit = inf, -1
    for row in range(len(_SOLIDS)):
        shape = _SOLIDS[row, 0]
        x, y, z = origin[0] - _SOLIDS[row, 1], origin[1] - _SOLIDS[row, 2], origin[2] - _SOLIDS[row, 3]
        up = _slab(z, ray[2], _SOLIDS[row, 6])
        if shape == BOX:
            across, along = _slab(x, ray[0], _SOLIDS[row, 4]), _slab(y, ray[1], _SOLIDS[row, 5])
        else:
            is_ball = shape == BALL
            across = along = _round((x, y, z * is_ball), (ray[0], ray[1], ray[2] * is_ball), _SOLIDS[row, 4])
        enter, leave = max(across[0], along[0], up[0]), min(across[1], along[1], up[1])
        if 1e-4 < enter < min(leave, nearest):
            nearest, hit = enter, row
    return nearest, hit


@njit(cache=True)
def _normal(row: int, point: Vector) -> Vector:
    x = (point[0] - _SOLIDS[row, 1]) / _SOLIDS[row, 4]
    y = (point[1] - _SOLIDS[row, 2]) / _SOLIDS[row, 5]
    z = (point[2] - _SOLIDS[row, 3]) / _SOLIDS[row, 6]
    if _SOLIDS[row, 0] == BALL:
        return x, y, z
    if abs(z) > 1 - 1e-6:
        return 0.0, 0.0, z
    return (x, y, 0.0) if _SOLIDS[row, 0] == COLUMN else (x * (abs(x) > 1 - 1e-6), y * (abs(y) > 1 - 1e-6), 0.0)


@njit(cache=True)
def _masonry(u: float, v: float, joint: float) -> tuple[float, float]:
    """The brightness and warmth of staggered unit blocks."""
    u += _hash(v, 0, 0)
    if u % 1 < joint / 2 or v % 1 < joint:
        return 0.6, 0.0
    return 0.8 + 0.4 * _hash(u, v, 1), 0.2 * _hash(u, v, 2) - 0.1


@njit(cache=True)
def _color(row: int, point: Vector) -> Vector:
    x, y, z = point[0] + 20.013, point[1] + 20.017, point[2] + 0.011  # off the textures' cell boundaries
    material, brightness, warmth = _SOLIDS[row, 7], 1.0, 0.0
    if material == PAVING:
        brightness, warmth = _masonry(x / 0.6, y / 0.4, 0.08)
    elif material == BRICK:
        u, v = abs((x + y) % 2.3 - 1.15), abs(z % 2.6 - 1.7)  # from the middle of a window
        if u < 0.45 and v < 0.6:
            is_frame = not (0.03 < u < 0.39 and 0.03 < v < 0.54)
            glass = 0.6 + 0.6 * _hash((x + y) / 1.15, z / 0.85, 3) + 0.3 * _noise(x, y, z, 1.5)
            return (0.92, 0.92, 0.88) if is_frame else (0.2 * glass, 0.3 * glass, 0.4 * glass)
        brightness, warmth = _masonry((x + y) / 0.5, z / 0.22, 0.12)
    elif material == PLANKS:
        brightness, warmth = _masonry((x + y) / 1.5, (z + 0.3 * x * (_normal(row, point)[2] > 0)) / 0.13, 0.1)
    elif material == MOSAIC:
        brightness, warmth = 0.7 + 0.6 * _hash(8 * x, 8 * y, 8 * z), 0.8 * _hash(8 * y, 8 * z, 8 * x) - 0.4
    elif material == LEAVES:
        brightness, warmth = 1 + 0.8 * _noise(x, y, z, 7.0), 0.4 * _noise(z, x, y, 4.0)
    brightness *= 1 + 0.3 * _noise(x, y, z, 2.5)
    red, green, blue = _SOLIDS[row, 8], _SOLIDS[row, 9], _SOLIDS[row, 10]
    return red * brightness * (1 + warmth), green * brightness, blue * brightness * (1 - warmth)


@njit(cache=True)
def _look(origin: Vector, ray: Vector) -> tuple[float, float, float, float]:
    """sRGB, and the distance in lengths of `ray`."""
    distance, row = _trace(origin, ray)
    if row < 0:
        length = sqrt(ray[0] ** 2 + ray[1] ** 2 + ray[2] ** 2)
        cloud = min(max(0.3 + _noise(ray[0] / length, ray[1] / length, 3 * ray[2] / length, 3.0), 0.0), 1.0)
        return 0.45 + 0.5 * cloud, 0.65 + 0.31 * cloud, 0.92 + 0.05 * cloud, inf
    point = origin[0] + distance * ray[0], origin[1] + distance * ray[1], origin[2] + distance * ray[2]
    normal = _normal(row, point)
    facing = normal[0] * _SUN[0] + normal[1] * _SUN[1] + normal[2] * _SUN[2]
    sun = facing if facing > 0 and _trace(point, _SUN)[1] < 0 else 0.0
    red, green, blue = _color(row, point)
    return red * (0.62 + 0.52 * sun), green * (0.64 + 0.46 * sun), blue * (0.70 + 0.34 * sun), distance


@njit(cache=True, parallel=True)
def trace_rays(origin: Vector, rays: np.ndarray) -> np.ndarray:
    """[N, 3] rays from one point to [N, 4]: sRGB, and the distance in lengths of the ray."""
    seen = np.empty((len(rays), 4))
    for i in prange(len(rays)):
        seen[i, 0], seen[i, 1], seen[i, 2], seen[i, 3] = _look(origin, (rays[i, 0], rays[i, 1], rays[i, 2]))
    return seen
