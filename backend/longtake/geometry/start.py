"""Rough cameras from the edges, by averaging: rotations first, then the edges' lengths, then positions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pycolmap
from scipy.spatial.transform import Rotation

from longtake.formats.cameras import Lens
from longtake.geometry.averaging import Readings, offsets, places
from longtake.geometry.colmap import reconstruction_of
from longtake.geometry.edges import Edges
from longtake.geometry.groups import components
from longtake.geometry.result import Tracks, Views
from longtake.parallel import parallel_map

_FEWEST = 3  # keyframes that make a fragment
_AT_ONCE = 64  # keyframes whose features are worked on together
_TURN_NOISE = 0.01  # an edge whose own rotation is much further from the agreed one is doubted


@dataclass(frozen=True)
class Start:
    """Rough cameras for all V keyframes. Each fragment that edges connect has a world of its own."""

    world_from_camera: np.ndarray  # [V, 4, 4]
    fragment: np.ndarray  # [V]
    depth: np.ndarray  # [V] how far away its typical feature is

    @cached_property
    def is_posed(self) -> np.ndarray:
        return np.bincount(self.fragment)[self.fragment] >= _FEWEST

    @cached_property
    def turned(self) -> np.ndarray:
        """[V] radians so far, within fragments."""
        rotations = Rotation.from_matrix(self.world_from_camera[:, :3, :3])
        turns = (rotations[:-1].inv() * rotations[1:]).magnitude()
        return np.cumsum([0, *turns * (np.diff(self.fragment) == 0)])


def start_from(edges: Edges, lens: Lens, count: int, pixel: float) -> Start:
    noise = 0.5 * pixel / lens.params[0]  # of a feature, in radians
    pairs, poses = np.array(list(edges)), np.tile(np.eye(4), (count, 1, 1))
    group = components(pairs, count)
    for label in np.unique(group[pairs[:, 0]]):
        poses[group == label, :3, :3] = _rotations(np.flatnonzero(group == label), edges, lens)
    own = np.array([each.second_from_first.matrix() for each in edges.values()])  # [E, 3, 4]
    agreed = poses[pairs[:, 1], :3, :3].swapaxes(1, 2) @ poses[pairs[:, 0], :3, :3]
    doubt = 1 + (np.linalg.norm(own[..., :3] - agreed, axis=(1, 2)) / _TURN_NOISE) ** 2
    lengths, depths = _baselines(edges, noise, doubt)
    steps = -np.einsum("nij,nj->ni", poses[pairs[:, 1], :3, :3], own[..., 3])
    poses[:, :3, 3] = places(pairs, lengths[:, None] * steps, doubt * (0.05 * lengths + noise * depths), count)
    ends = pairs.ravel()
    return Start(poses, group, np.bincount(ends, depths.repeat(2), count) / np.bincount(ends, minlength=count).clip(1))


def _rotations(members: np.ndarray, edges: Edges, lens: Lens) -> np.ndarray:
    """[len(members), 3, 3] world_from_camera."""
    image_of_view = {view: image_id for image_id, view in enumerate(members.tolist(), 1)}
    graph = pycolmap.PoseGraph()
    for (first, second), each in edges.items():
        if first in image_of_view:
            edge = pycolmap.PoseGraphEdge(cam2_from_cam1=each.second_from_first, num_matches=len(each.features))
            graph.add_edge(image_of_view[first], image_of_view[second], edge)
    views = Views.of(members, np.tile(np.eye(4), (len(members), 1, 1)))
    model = reconstruction_of([lens], views, np.zeros((0, 3)), Tracks.none())
    options = pycolmap.RotationEstimatorOptions(random_seed=0, max_rotation_error_deg=0, irls_loss_parameter_sigma=2.0)
    pycolmap.run_rotation_averaging(options, graph, model, [])
    return np.array([model.image(each).cam_from_world().rotation.matrix().T for each in image_of_view.values()])


def _baselines(edges: Edges, noise: float, doubt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[E] the edges' lengths under which they agree on each feature's distance, and [E] their typical distances.

    In logarithms this is linear, and favours no shrinking along the walk. Where no feature carries the scale
    over, as in a turn on the spot, the typical distance stays the same.
    """
    pairs, values = np.array(list(edges)), list(edges.values())

    def readings(batch: int) -> Readings:
        ends = np.argwhere(pairs // _AT_ONCE == batch)
        edge = ends[:, 0].repeat([len(values[each].parallax) for each, _ in ends])
        feature = np.concatenate([values[each].features[:, end] + 2**24 * pairs[each, end] for each, end in ends])
        logs = np.log(np.concatenate([values[each].depths[:, end] for each, end in ends]))
        error = doubt[edge] * (noise / np.concatenate([values[each].parallax for each, _ in ends]) + 0.01)
        item = np.unique(feature, return_inverse=True)[1]
        return Readings(edge.astype(np.int32), item.astype(np.int32), logs, error.astype(np.float32))

    typical = np.log([np.median(each.depths) for each in values], dtype=float)
    batches = np.unique(pairs // _AT_ONCE).tolist()
    excess = offsets(parallel_map(readings, batches), typical, pull=1e-4)
    return np.exp(-excess), np.exp(typical - excess)
