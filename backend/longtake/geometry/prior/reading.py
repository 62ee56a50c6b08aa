"""One pass over the windows: merge them, leave each keyframe's depth map, and recover the lens from the rays."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit

from longtake.formats.cameras import Lens
from longtake.geometry.prior.maps import DepthMap, pixel_centres
from longtake.job.task import Facts, OnProgress, counted
from longtake.loger.merge import merged, relative_scale
from longtake.loger.store import WindowStore
from longtake.loger.windows import Prediction
from longtake.video.images import Size
from longtake.video.keyframes import Keyframes

_RAYS = np.s_[3::7, 3::7]  # those that the lens is fitted to


@dataclass(frozen=True)
class Prior:
    """The network's word for every keyframe. Until it has been checked, nothing here need even be finite."""

    lens: Lens
    world_from_camera: np.ndarray  # [V, 4, 4]
    maps: Path  # the stage's folder that has the depth maps
    facts: Facts


def read_prior(store: WindowStore, keyframes: Keyframes, mode: str, output: Path, on_progress: OnProgress) -> Prior:
    size, overlap = (keyframes.width, keyframes.height), store.recipe.overlap
    frames, poses, lenses, confidences, drifts = iter(keyframes.indices), [], [], [], []

    def windows() -> Iterator[Prediction]:
        earlier = None
        for window in counted(store.windows(), len(store.paths), on_progress):
            if earlier is not None:
                drifts.append(np.log(relative_scale(earlier[-overlap:], window[:overlap])))
            yield (earlier := window)

    for part in merged(windows(), store.frames, store.recipe, mode):
        poses.append(part.camera_poses)
        for points, conf in zip(part.raw.local_points, part.raw.conf, strict=True):
            depth, probability = points[..., 2].astype(np.float32), expit(conf.astype(np.float32))
            DepthMap.filtered(depth * part.similarity.scale, probability).write(output, next(frames))
            lenses.append(fit_lens(points, probability, size))
            confidences.append(np.nan_to_num(probability).mean())
    focal, distortion = np.median(lenses, axis=0).tolist()
    facts = {"prior_confidence": float(np.mean(confidences))}
    if drifts:
        facts["prior_drift"] = float(np.sqrt(np.mean(np.square(drifts))))
    lens = Lens("SIMPLE_RADIAL", *size, [focal, size[0] / 2, size[1] / 2, distortion])
    return Prior(lens, np.concatenate(poses), output, facts)


def fit_lens(local_points: np.ndarray, probability: np.ndarray, source: Size) -> tuple[float, float]:
    """The focal length f and distortion k under which a ray of slope s lands f s (1 + k |s|^2) from the centre."""
    offsets = (pixel_centres(probability.shape, source)[_RAYS] - np.divide(source, 2)).reshape(-1, 2)
    points, trust = local_points[_RAYS].reshape(-1, 3).astype(np.float64), probability[_RAYS].ravel()
    usable = np.isfinite(points).all(1) & (points[:, 2] > 0) & (trust > 0)
    if not usable.any():
        return 0.0, 0.0
    slopes, offsets, trust = points[usable, :2] / points[usable, 2:], offsets[usable], trust[usable]
    terms = np.stack([slopes, slopes * (slopes**2).sum(1, keepdims=True)], axis=2)  # [N, 2, 2] for f and f k
    solution = np.array([np.median(np.hypot(*offsets.T) / (np.hypot(*slopes.T) + 1e-9)), 0])
    for _ in range(4):
        misses = np.linalg.norm(terms @ solution - offsets, axis=1)
        weights = trust * np.maximum(1 - (misses / (3 * np.median(misses) + 1e-9)) ** 2, 0) ** 2  # Tukey's
        weighted = (terms * weights[:, None, None]).reshape(-1, 2).T
        solution = np.linalg.lstsq(weighted @ terms.reshape(-1, 2), weighted @ offsets.ravel(), rcond=None)[0]
    return solution[0], solution[1] / (solution[0] or 1)
