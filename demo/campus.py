"""A campus of any size, and a walk round it that ends where it began. Metres, with Z up.

The walk turns at every street corner, so each of its minutes is as hard as any other.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from demo.tracer import BALL, BOX, BRICK, COLUMN, LEAVES, MOSAIC, PAVING, PLANKS, STONE, World, photograph
from demo.walk import Walk, handheld, write_video
from longtake.parallel import ahead

_PITCH = 24.0  # from one street to the next; a minute's walk passes four corners
_BEYOND = 2  # lots outside the walk, on every side
_ROUNDING = 2.5  # of a corner
_RAYS = np.array([(0.375, 0.125), (0.875, 0.375), (0.625, 0.875), (0.125, 0.625)])  # within a pixel

Solid = tuple[float, ...]


@dataclass(frozen=True)
class Campus(Walk):
    width: int = 1920
    height: int = 1080
    frames: int = 1800
    rate: int = 30  # frames a second

    @cached_property
    def _corners(self) -> np.ndarray:
        """[C, 2] in lots: four staircases that make a diamond."""
        minutes = max(round(self.frames / self.rate / 60), 1)
        east, north, west, south = (1, 0), (0, 1), (-1, 0), (0, -1)
        long, short = minutes // 2, (minutes - 1) // 2
        steps = [east, *[north, east] * long, north, *[west, north] * short]
        corners = np.cumsum([*steps, west, *[south, west] * long, south, *[east, south] * short], axis=0)
        return corners - (corners.min(0) + corners.max(0)) // 2

    @cached_property
    def world(self) -> World:
        generator, half = np.random.default_rng(0), np.abs(self._corners).max() + _BEYOND
        walked = {tuple(each) for each in self._corners + np.roll(self._corners, 1, axis=0)}  # middles, doubled
        side = half * _PITCH
        rows: list[Solid] = [(BOX, 0, 0, -1, side, side, 1, PAVING, 0.72, 0.66, 0.58)]
        for x, y in product(range(-half, half), repeat=2):
            rows += _lot(generator, (x + 0.5) * _PITCH, (y + 0.5) * _PITCH)
            for middle in sorted({(2 * x + 1, 2 * y), (2 * x, 2 * y + 1)} - walked):
                rows += _building(generator, middle[0] * _PITCH / 2, middle[1] * _PITCH / 2, 4.5)
        return World.of(np.array(rows, float))

    @cached_property
    def world_from_camera(self) -> np.ndarray:
        seconds, corners, fine = np.arange(self.frames) / self.rate, self._corners, 480  # samples a street
        along = np.arange(len(corners) * fine) / fine
        path = [np.interp(along, np.arange(len(corners)), each, period=len(corners)) for each in _PITCH * corners.T]
        path = gaussian_filter1d(path, _ROUNDING / _PITCH * fine, mode="wrap")
        here, onward = (
            np.column_stack([np.interp(seconds / 15 + lead, along, each, period=len(corners)) for each in path])
            for lead in (0.5, 0.6)
        )
        heading = np.arctan2(*(onward - here).T[::-1]) + 0.3 * np.sin(2 * np.pi * seconds / 12)  # looking about
        height = 1.55 + 0.08 * np.sin(2 * np.pi * seconds / 5) + 0.015 * np.sin(11 * seconds)
        forward = np.column_stack([np.cos(heading), np.sin(heading), np.full(self.frames, 0.02)])
        return handheld(np.column_stack([here, height]), forward, seconds)

    @cached_property
    def pixel_slopes(self) -> np.ndarray:
        """[H, W, 4, 2]"""
        pixels = np.stack(np.meshgrid(np.arange(self.width), np.arange(self.height)), axis=2)
        return self.slopes(0, pixels[:, :, None] + _RAYS).astype(np.float32)

    def image(self, frame: int) -> np.ndarray:
        return photograph(self.world, self.world_from_camera[frame], self.pixel_slopes)

    def write_video(self, path: Path, on_gpu: bool = False) -> Path:
        images: Iterator[np.ndarray] = map(self.image, range(self.frames))
        if on_gpu:
            from demo.gpu_tracer import photographs

            images = ahead(photographs(self.world, self.world_from_camera, self.pixel_slopes))
        return write_video(path, images, self.rate, quickly=True)


def _lot(generator: np.random.Generator, x: float, y: float) -> list[Solid]:
    """A building on a lawn, with things along its four pavements."""
    rows: list[Solid] = [(BOX, x, y, 0.03, 7.5, 7.5, 0.03, LEAVES, 0.38, 0.52, 0.26), *_building(generator, x, y, 6.5)]
    for along, out in product((-6, -2, 2, 6), (-8.4, 8.4)):
        for dx, dy in ((along, out), (out, along)):
            rows += _furniture(generator, x + dx + generator.uniform(-0.6, 0.6), y + dy + generator.uniform(-0.6, 0.6))
    return rows


def _building(generator: np.random.Generator, x: float, y: float, reach: float) -> list[Solid]:
    """Three wings, each of its own height and brick, within `reach` of the middle."""
    rows: list[Solid] = []
    for _ in range(3):
        half, height = reach * generator.uniform(0.55, 0.9, 2), generator.uniform(2, 5.5)
        dx, dy = (reach - half) * generator.uniform(-1, 1, 2)
        color = generator.uniform(0.55, 0.85) * np.cumprod([1, *generator.uniform(0.6, 1.05, 2)])
        rows.append((BOX, x + dx, y + dy, height, *half, height, BRICK, *color))
        rows.append((BOX, x + dx, y + dy, 2 * height, *half + 0.25, 0.15, STONE, 0.8, 0.78, 0.72))
    return rows


def _furniture(generator: np.random.Generator, x: float, y: float) -> list[Solid]:
    size, color = generator.uniform(0.6, 1.0), generator.uniform(0.2, 0.8, 3)
    leaves = 0.2 + 0.3 * color[0], 0.4 + 0.2 * color[1], 0.2
    kinds: list[list[Solid]] = [
        [
            (COLUMN, x, y, 1.5, 0.16, 0.16, 1.5, PLANKS, 0.45, 0.33, 0.22),
            (BALL, x, y, 2.4 + size, *[1.5 * size] * 3, LEAVES, *leaves),
        ],
        [
            (COLUMN, x, y, 1.7, 0.06, 0.06, 1.7, STONE, 0.25, 0.25, 0.28),
            (BALL, x, y, 3.5, 0.22, 0.22, 0.22, STONE, 0.9, 0.9, 0.85),
        ],
        [
            (COLUMN, x, y, 0.3, 0.5, 0.5, 0.3, STONE, 0.75, 0.42, 0.28),
            (BALL, x, y, 0.5 + 0.7 * size, *[0.8 * size] * 3, LEAVES, *leaves),
        ],
        [(BOX, x, y, 0.25, size, 1.3 - size, 0.25, PLANKS, *color)],
        [(COLUMN, x, y, 1.3 * size, 0.5 * size, 0.5 * size, 1.3 * size, MOSAIC, *color)],
        [],
    ]
    return kinds[generator.integers(len(kinds))]
