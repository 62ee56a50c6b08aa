"""From depth maps to one mesh of a bounded size."""

from collections.abc import Sequence
from math import ceil, sqrt

import numpy as np
from scipy.ndimage import minimum_filter
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from skimage.measure import marching_cubes

from longtake.exports.proxy.depth import DepthMap
from longtake.exports.proxy.fusion import signed_distances
from longtake.exports.proxy.shells import BRICK, Shell, shells_around
from longtake.exports.proxy.sky import without_sky
from longtake.formats.mesh import Mesh
from longtake.geometry.extent import camera_distances
from longtake.job.task import Meter, OnProgress

MOST_TRIANGLES = 500_000
_DETAIL = 96.0  # so a cell is 1 to 2% of its distance from the path
_BRICK_TRIANGLES = 80  # about as many as the typical brick yields
_POINTS = 2**21  # at most, that say where the bricks go
_BATCH = 256  # bricks
_ISLAND = 200  # triangles; a piece with fewer is a floater
_SMOOTHING = (0.6, -0.62) * 8  # steps toward the neighbours, and back, so that nothing shrinks (Taubin)
_CLEARANCE = 0.005  # of distances from zero, so that every vertex lies clearly on one edge of the grid


def fused_mesh(
    maps: Sequence[DepthMap], solved: np.ndarray, on_progress: OnProgress, most: int = MOST_TRIANGLES
) -> Mesh:
    """Coarser throughout, if it would otherwise have more than the `most` triangles. `solved` are [P, 3] points."""
    poses = np.array([each.world_from_camera for each in maps])
    every = ceil(sqrt(len(maps) * maps[0].planes[0].numel() / _POINTS))
    points, depths = np.hsplit(np.concatenate([each.points(every) for each in maps]), [3])
    if not len(points):
        return Mesh.joined([])
    reach, detail = camera_distances(poses, points), _DETAIL
    while True:
        shells = shells_around(points, reach, depths, detail)
        bricks = sum(len(shell.bricks) for shell in shells)
        if (size := _BRICK_TRIANGLES * bricks) <= most:
            meter = Meter(on_progress, bricks)
            parts = [_shell_mesh(shell, maps, poses, solved, meter) for shell in shells]
            if (size := sum(map(len, parts))) <= most:
                return Mesh.joined(parts)
        detail *= 0.9 * sqrt(most / size)


def _shell_mesh(shell: Shell, maps: Sequence[DepthMap], poses: np.ndarray, solved: np.ndarray, meter: Meter) -> Mesh:
    pieces = []
    for start in range(0, len(shell.bricks), _BATCH):
        bricks = shell.bricks[start : start + _BATCH]
        pieces.append(_contour(signed_distances(shell, bricks, maps), bricks))
        meter.part(len(bricks))(1.0)
    in_cells = _welded(Mesh.joined(pieces))
    mesh = Mesh(shell.origin + shell.cell * in_cells.vertices, in_cells.triangles)
    mesh = _smoothed(_without_islands(without_sky(mesh, poses, solved)))
    reach = camera_distances(poses, mesh.centres)
    return mesh[(shell.inner < reach) & (reach < shell.outer)]


def _contour(distances: np.ndarray, bricks: np.ndarray) -> Mesh:
    """In cells. The bricks go through marching cubes as one stack, and what it finds between them is dropped."""
    side, known = BRICK + 1, np.nan_to_num(distances, nan=1.0)
    if known.min() >= 0 or known.max() < 0:
        return Mesh.joined([])
    stack = np.where(known < 0, known - _CLEARANCE, known + _CLEARANCE).reshape(-1, side, side)
    found = Mesh(*marching_cubes(stack, 0.0)[:2])
    is_known = minimum_filter(np.isfinite(distances), 2, mode="constant", origin=-1, axes=(1, 2, 3))  # of each cell
    mesh = found[is_known.reshape(stack.shape)[tuple(found.centres.astype(int).T)]]
    brick = mesh.vertices[:, 0].astype(int) // side
    return Mesh(mesh.vertices - np.outer(brick, (side, 0, 0)) + bricks[brick], mesh.triangles)


def _welded(mesh: Mesh) -> Mesh:
    """Neighbouring bricks each have a vertex on the grid's edges that they share."""
    edges = (np.floor(mesh.vertices) + np.ceil(mesh.vertices)).astype(int)
    _, first, merged = np.unique(edges, return_index=True, return_inverse=True, axis=0)
    return Mesh(mesh.vertices[first], merged.ravel()[mesh.triangles])


def _without_islands(mesh: Mesh) -> Mesh:
    pieces = connected_components(_links(mesh), directed=False)[1][mesh.triangles[:, 0]]
    return mesh[np.bincount(pieces)[pieces] >= _ISLAND]


def _smoothed(mesh: Mesh) -> Mesh:
    links, vertices = _links(mesh), mesh.vertices
    for step in _SMOOTHING:
        vertices = vertices + step * (links @ vertices / links.sum(1)[:, None] - vertices)
    return Mesh(vertices, mesh.triangles)


def _links(mesh: Mesh) -> csr_array:
    """[V, V] how many triangles share the edge between two vertices."""
    ends = mesh.triangles.ravel(), np.roll(mesh.triangles, 1, axis=1).ravel()
    links = csr_array((np.ones(mesh.triangles.size), ends), (len(mesh.vertices),) * 2)
    return links + links.T
