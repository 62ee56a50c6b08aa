"""A ray tracer for sunlit boxes, balls and columns. It shares no code with the splat rasterisers, so it can judge them.

Every surface has procedural texture that never repeats.
"""

from math import floor, inf, sqrt
from typing import NamedTuple

import numpy as np
from numba import int64, njit, prange

Vector = tuple[float, float, float]

BOX, BALL, COLUMN = range(3)
PAVING, BRICK, STONE, PLANKS, MOSAIC, LEAVES = range(6)

_SUN = (0.48, -0.36, 0.8)
_CELL = 4.0


class World(NamedTuple):
    """Solids, listed by the square cells that they stand in. The origin is in the middle."""

    solids: np.ndarray  # [S, 11] shape, centre, half size, material and sRGB colour
    cells: np.ndarray  # [side, side, 2] each one's range of members
    members: np.ndarray  # rows of the solids
    top: float

    @classmethod
    def of(cls, solids: np.ndarray) -> "World":
        least, most = solids[:, 1:3] - solids[:, 4:6], solids[:, 1:3] + solids[:, 4:6]
        half = int(np.abs([least, most]).max() // _CELL) + 1
        edges = _CELL * np.arange(-half, half)[:, None, None]
        overlaps = (least < edges + _CELL) & (most >= edges)  # [side, S, 2]
        x, y, members = np.nonzero(overlaps[:, None, :, 0] & overlaps[None, :, :, 1])
        starts = np.searchsorted(2 * half * x + y, np.arange(4 * half**2 + 1))
        cells = np.column_stack([starts[:-1], starts[1:]]).reshape(2 * half, 2 * half, 2)
        return cls(solids, cells, members.copy(), float((solids[:, 3] + solids[:, 6]).max()))


@njit(cache=True)
def _hash(x: float, y: float, z: float) -> float:
    """From 0 to 1, the same throughout a unit cell."""
    bits = (int64(floor(x)) * 73856093 + int64(floor(y)) * 19349663 + int64(floor(z)) * 83492791) & 0xFFFFFFFF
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


@njit(cache=True, inline="always")
def _entry(solids: np.ndarray, row: int, origin: Vector, ray: Vector) -> float:
    """How many lengths of `ray` away a solid is."""
    x, y, z = origin[0] - solids[row, 1], origin[1] - solids[row, 2], origin[2] - solids[row, 3]
    up = _slab(z, ray[2], solids[row, 6])
    if solids[row, 0] == BOX:
        across, along = _slab(x, ray[0], solids[row, 4]), _slab(y, ray[1], solids[row, 5])
    else:
        is_ball = solids[row, 0] == BALL
        across = along = _round((x, y, z * is_ball), (ray[0], ray[1], ray[2] * is_ball), solids[row, 4])
    enter = max(across[0], along[0], up[0])
    return enter if 1e-4 < enter < min(across[1], along[1], up[1]) else inf


@njit(cache=True)
def _trace(world: World, origin: Vector, ray: Vector) -> tuple[float, int]:
    """The distance to the nearest solid, and its row; -1 for the sky."""
    solids, cells, members, top = world
    half, nearest, hit = len(cells) // 2, inf, -1
    x, y = int(origin[0] / _CELL + half), int(origin[1] / _CELL + half)
    while 0 <= x < len(cells) and 0 <= y < len(cells):
        for member in range(cells[x, y, 0], cells[x, y, 1]):
            distance = _entry(solids, members[member], origin, ray)
            if distance < nearest:
                nearest, hit = distance, members[member]
        across = _slab(origin[0] - (x - half + 0.5) * _CELL, ray[0], _CELL / 2)[1]
        along = _slab(origin[1] - (y - half + 0.5) * _CELL, ray[1], _CELL / 2)[1]
        if nearest <= min(across, along) or origin[2] + min(across, along) * ray[2] > top:
            break
        if across < along:
            x += 1 if ray[0] >= 0 else -1
        else:
            y += 1 if ray[1] >= 0 else -1
    return nearest, hit


@njit(cache=True)
def _normal(solids: np.ndarray, row: int, point: Vector) -> Vector:
    x = (point[0] - solids[row, 1]) / solids[row, 4]
    y = (point[1] - solids[row, 2]) / solids[row, 5]
    z = (point[2] - solids[row, 3]) / solids[row, 6]
    if solids[row, 0] == BALL:
        return x, y, z
    if abs(z) > 1 - 1e-6:
        return 0.0, 0.0, z
    return (x, y, 0.0) if solids[row, 0] == COLUMN else (x * (abs(x) > 1 - 1e-6), y * (abs(y) > 1 - 1e-6), 0.0)


@njit(cache=True)
def _masonry(u: float, v: float, joint: float) -> tuple[float, float]:
    """The brightness and warmth of staggered unit blocks."""
    u += _hash(v, 0, 0)
    if u % 1 < joint / 2 or v % 1 < joint:
        return 0.6, 0.0
    return 0.8 + 0.4 * _hash(u, v, 1), 0.2 * _hash(u, v, 2) - 0.1


@njit(cache=True)
def _color(solids: np.ndarray, row: int, point: Vector) -> Vector:
    x, y, z = point[0] + 20.013, point[1] + 20.017, point[2] + 0.011  # off the textures' cell boundaries
    material, brightness, warmth = solids[row, 7], 1.0, 0.0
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
        brightness, warmth = _masonry((x + y) / 1.5, (z + 0.3 * x * (_normal(solids, row, point)[2] > 0)) / 0.13, 0.1)
    elif material == MOSAIC:
        brightness, warmth = 0.7 + 0.6 * _hash(8 * x, 8 * y, 8 * z), 0.8 * _hash(8 * y, 8 * z, 8 * x) - 0.4
    elif material == LEAVES:
        brightness, warmth = 1 + 0.8 * _noise(x, y, z, 7.0), 0.4 * _noise(z, x, y, 4.0)
    brightness *= 1 + 0.3 * _noise(x, y, z, 2.5)
    red, green, blue = solids[row, 8], solids[row, 9], solids[row, 10]
    return red * brightness * (1 + warmth), green * brightness, blue * brightness * (1 - warmth)


@njit(cache=True)
def _look(world: World, origin: Vector, ray: Vector) -> tuple[float, float, float, float]:
    """sRGB, and the distance in lengths of `ray`."""
    distance, row = _trace(world, origin, ray)
    if row < 0:
        length = sqrt(ray[0] ** 2 + ray[1] ** 2 + ray[2] ** 2)
        cloud = min(max(0.3 + _noise(ray[0] / length, ray[1] / length, 3 * ray[2] / length, 3.0), 0.0), 1.0)
        return 0.45 + 0.5 * cloud, 0.65 + 0.31 * cloud, 0.92 + 0.05 * cloud, inf
    point = origin[0] + distance * ray[0], origin[1] + distance * ray[1], origin[2] + distance * ray[2]
    normal = _normal(world.solids, row, point)
    facing = normal[0] * _SUN[0] + normal[1] * _SUN[1] + normal[2] * _SUN[2]
    sun = facing if facing > 0 and _trace(world, point, _SUN)[1] < 0 else 0.0
    red, green, blue = _color(world.solids, row, point)
    return red * (0.62 + 0.52 * sun), green * (0.64 + 0.46 * sun), blue * (0.70 + 0.34 * sun), distance


@njit(cache=True, parallel=True)
def trace_rays(world: World, origin: Vector, rays: np.ndarray) -> np.ndarray:
    """[N, 3] rays from one point to [N, 4]: sRGB, and the distance in lengths of the ray."""
    seen = np.empty((len(rays), 4))
    for i in prange(len(rays)):
        seen[i, 0], seen[i, 1], seen[i, 2], seen[i, 3] = _look(world, origin, (rays[i, 0], rays[i, 1], rays[i, 2]))
    return seen


@njit(cache=True)
def expose(world: World, pose: np.ndarray, slopes: np.ndarray, image: np.ndarray, y: int, x: int) -> None:
    """One pixel of an [H, W, 3] uint8 image, from the [H, W, K, 2] slopes of each pixel's rays."""
    red = green = blue = 0.0
    for k in range(slopes.shape[2]):
        u, v = slopes[y, x, k, 0], slopes[y, x, k, 1]
        ray = (
            pose[0, 0] * u + pose[0, 1] * v + pose[0, 2],
            pose[1, 0] * u + pose[1, 1] * v + pose[1, 2],
            pose[2, 0] * u + pose[2, 1] * v + pose[2, 2],
        )
        r, g, b, _ = _look(world, (pose[0, 3], pose[1, 3], pose[2, 3]), ray)
        red, green, blue = red + min(r, 1.0), green + min(g, 1.0), blue + min(b, 1.0)
    scale = 255 / slopes.shape[2]
    image[y, x, 0], image[y, x, 1], image[y, x, 2] = red * scale + 0.5, green * scale + 0.5, blue * scale + 0.5


@njit(cache=True, parallel=True)
def photograph(world: World, pose: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    image = np.empty((slopes.shape[0], slopes.shape[1], 3), np.uint8)
    for x in prange(slopes.shape[1]):  # sky is quick, so bands of rows would be unequal work
        for y in range(slopes.shape[0]):
            expose(world, pose, slopes, image, y, x)
    return image
