"""Points from their sightings, given the cameras: where they are, which sightings agree, and how sure they are."""

import numpy as np

from longtake.formats.cameras import Lens
from longtake.formats.points import Points
from longtake.formats.poses import transform
from longtake.geometry.groups import sums
from longtake.geometry.lenses import slopes_at
from longtake.geometry.result import Depth, Geometry, Tracks, Views

_HALF_CONFIDENCE = 0.01  # the relative error of depth at which confidence is one half
_LEAST_NOISE = 3e-4  # radians; a point that fits better than this was lucky
_PARALLEL = 1e-3  # the spread of rays, in radians, below which they do not meet
_HORIZON = 100.0  # where such rays end, in typical distances


def directions(lenses: list[Lens], views: Views, tracks: Tracks) -> np.ndarray:
    """[T, 3] each sighting's unit ray in the world."""
    rays = np.column_stack([slopes_at(lenses, views.lens[tracks.view], tracks.pixel), np.ones(len(tracks.view))])
    return _unit(np.einsum("nij,nj->ni", views.world_from_camera[:, :3, :3][tracks.view], rays))


def triangulate(centres: np.ndarray, rays: np.ndarray, point: np.ndarray, tolerance: float) -> np.ndarray:
    """[P, 3] where the [T, 3] rays of each `point` meet, ignoring any that miss by much over `tolerance` radians."""
    across = np.eye(3) - rays[:, :, None] * rays[:, None]  # [T, 3, 3]
    terms = np.column_stack([across.reshape(-1, 9), np.einsum("nij,nj->ni", across, centres)])
    weights = np.ones((len(rays), 1))
    for _ in range(3):
        totals = sums(point, weights * terms) / sums(point, weights)
        matrices = totals[:, :9].reshape(-1, 3, 3) + 1e-12 * np.eye(3)
        positions = np.linalg.solve(matrices, totals[:, 9:, None])[..., 0]
        offsets = positions[point] - centres
        distances = np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-12
        misses = np.linalg.norm(offsets / distances - rays, axis=1, keepdims=True)
        weights = 1 / (distances**2 * (1 + (misses / tolerance) ** 2))
    is_behind = np.bincount(point, np.sign((offsets * rays).sum(1))) <= 0
    far = _means(point, centres + _HORIZON * np.median(distances) * rays)
    return np.where((is_behind | (spread(point, rays) < _PARALLEL))[:, None], far, positions)


def spread(point: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """[P] the RMS angle between a point's unit rays and their mean: half the angle between two."""
    return np.sqrt(np.maximum(1 - (_means(point, rays) ** 2).sum(1), 1e-12))


def misses(lenses: list[Lens], views: Views, positions: np.ndarray, tracks: Tracks) -> np.ndarray:
    """[T] radians between each sighting and its point."""
    found = np.zeros(len(tracks.view))

    def measure(rows: np.ndarray, points: np.ndarray, piece: Tracks) -> None:
        found[rows] = _apart(rays_to(positions[points], views, piece), directions(lenses, views, piece))

    tracks.in_pieces(measure)
    return found


def rays_to(positions: np.ndarray, views: Views, tracks: Tracks) -> np.ndarray:
    """[T, 3] the unit ray from each sighting's camera to its point."""
    return _unit(positions[tracks.point] - views.world_from_camera[:, :3, 3][tracks.view])


def assemble(lenses: list[Lens], views: Views, positions: np.ndarray, colors: np.ndarray, tracks: Tracks) -> Geometry:
    """Adds depth, and confidence from how well it is known: many sightings, wide apart, that agree.

    A point that came without sightings is taken on trust.
    """
    confidence, depths = np.ones(len(positions)), np.zeros(len(tracks.view))
    camera_from_world = np.linalg.inv(views.world_from_camera)

    def judge(rows: np.ndarray, points: np.ndarray, piece: Tracks) -> None:
        own, point = positions[points], piece.point
        rays = rays_to(own, views, piece)
        noise = np.maximum(_means(point, _apart(rays, directions(lenses, views, piece))[:, None])[:, 0], _LEAST_NOISE)
        evidence = spread(point, rays) * np.sqrt(np.bincount(point))
        confidence[points] = 1 / (1 + noise / evidence / _HALF_CONFIDENCE)
        depths[rows] = transform(camera_from_world[piece.view], own[point])[:, 2]

    tracks.in_pieces(judge)
    depth = Depth(views.frame[tracks.view], tracks.pixel, depths, confidence[tracks.point])
    return Geometry(lenses, views, Points(positions, colors, confidence), tracks, depth)


def _apart(rays: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.nan_to_num(np.linalg.norm(rays - others, axis=1), nan=2.0)


def _means(point: np.ndarray, values: np.ndarray) -> np.ndarray:
    return sums(point, values) / np.bincount(point)[:, None]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-300)
