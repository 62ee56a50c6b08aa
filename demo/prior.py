"""A stand-in for LoGeR in tests and benchmarks: the walk's true depth and poses, spoiled as a network might."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from demo.walk import Walk
from longtake.geometry.prior.maps import pixel_centres
from longtake.geometry.similarity import Similarity
from longtake.job.folder import Job
from longtake.job.recipe import LogerRecipe
from longtake.loger.store import WindowStore
from longtake.loger.windows import Prediction, model_size, spans
from longtake.video.keyframes import Keyframes

_SCENE_DEPTH, _SKY_DEPTH = 5.0, 40.0  # metres


@dataclass(frozen=True)
class Flaws:
    """Each is a standard deviation. A pose's is an angle in degrees, and a shift that moves the picture as much."""

    seam: float = 1.5  # of each window's world against the last one's
    seam_scale: float = 0.05
    creep: float = 0.1  # of the world from one frame to the next within a window, which no merging can see
    creep_scale: float = 0.003
    jitter: float = 0.25  # of each pose by itself
    blunders: float = 0.04  # the share of poses whose jitter is eight times that
    depth: float = 0.015  # of each map's scale, and of a smooth warp across it; a fifth as much for each pixel
    focal_bias: float = 0.03  # not a deviation: every ray is this much too wide
    edge_blur: float = 0.6  # pixels


FLAWLESS = Flaws(0, 0, 0, 0, 0, 0, 0, 0, 0)


def simulated_windows(
    walk: Walk, frames: list[int], recipe: LogerRecipe, flaws: Flaws, seed: int = 0
) -> Iterator[Prediction]:
    random, source = np.random.default_rng(seed), (walk.width, walk.height)
    width, height = model_size(source, recipe.pixels)
    pixels = pixel_centres((height, width), source).reshape(-1, 2)

    def nudged(frame: int, degrees: float) -> np.ndarray:
        depth = np.median(np.minimum(walk.look(frame, pixels[::101])[1], _SKY_DEPTH))
        nudge, (turn, shift) = np.eye(4), np.radians(degrees) * random.normal(size=(2, 3)) / np.sqrt(3)
        nudge[:3, :3], nudge[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), depth * shift
        return walk.world_from_camera[frame] @ nudge

    def drifted(world: Similarity, frame: int, degrees: float, scale: float) -> Similarity:
        """About that frame's camera."""
        pose, target = walk.world_from_camera[frame], world.poses(nudged(frame, degrees))
        return Similarity.fit(pose[None], target[None], world.scale * np.exp(random.normal(0, scale)))

    def seen(frame: int, world: Similarity) -> tuple[np.ndarray, ...]:
        pose = walk.world_from_camera[frame]
        _, depth, rays = (each.reshape(height, width, -1) for each in walk.look(frame, pixels))
        conf = np.where(np.isfinite(depth), 2 - depth / _SCENE_DEPTH, -6)[..., 0] + random.normal(
            0, 0.3, (height, width)
        )
        depth = np.minimum(depth[..., 0], _SKY_DEPTH)
        depth = cv2.GaussianBlur(depth, None, flaws.edge_blur) if flaws.edge_blur else depth  # type: ignore[call-overload]
        warp = cv2.resize(random.normal(size=(3, 4)), (width, height), interpolation=cv2.INTER_CUBIC)
        depth *= world.scale * np.exp(flaws.depth * (random.normal() + warp + random.normal(0, 0.2, depth.shape)))
        rays = rays @ pose[:3, :3] * (1 + flaws.focal_bias, 1 + flaws.focal_bias, 1)
        jitter = flaws.jitter * (8 if random.random() < flaws.blunders else 1)
        return world.poses(nudged(frame, jitter)), (rays * depth[..., None]).astype(np.float32), conf.astype(np.float32)

    world = Similarity(0.4, Rotation.from_rotvec([0.3, -1.1, 0.7]).as_matrix(), np.array([0.5, -0.2, 0.1]))
    for span in spans(len(frames), recipe):
        world, views = drifted(world, frames[span.start], flaws.seam, flaws.seam_scale), []
        for frame in frames[span.start : span.stop]:
            world = drifted(world, frame, flaws.creep, flaws.creep_scale)
            views.append(seen(frame, world))
        yield Prediction(*map(np.array, zip(*views, strict=True)))


def plant_prior(job: Job, walk: Walk, recipe: LogerRecipe, flaws: Flaws, seed: int = 0) -> WindowStore:
    """Leave windows in a job that has its keyframes, as if the network had run with `recipe`'s checkpoint."""
    store = WindowStore.create(job, WindowStore.key_for(job, recipe, Path(recipe.checkpoint)), recipe)
    frames = Keyframes.read(job.folder("frames")).indices
    for number, window in enumerate(simulated_windows(walk, frames, recipe, flaws, seed)):
        store.write(number, window)
    return store
