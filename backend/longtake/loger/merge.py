"""Bringing windows into one world. Each gets a similarity, estimated from the frames that it shares with the last."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from longtake.geometry.similarity import Similarity, consensus
from longtake.job.errors import InputError
from longtake.job.recipe import LogerRecipe
from longtake.job.settings import options
from longtake.loger.windows import Prediction, resets_before, spans

_SCALES = (1e-3, 1e3)
_LEAST_DEPTH = 2.0**-23
_SAMPLED = np.s_[:, ::4, ::4]  # the pixels that the robust fit reads


@dataclass(frozen=True)
class Placed:
    """Frames of one window with the similarity that places them, which is applied only to what is read."""

    raw: Prediction
    similarity: Similarity

    @property
    def camera_poses(self) -> np.ndarray:
        return self.similarity.poses(self.raw.camera_poses)

    def copy_into(self, target: Prediction) -> None:
        target.camera_poses[:], target.conf[:] = self.camera_poses, self.raw.conf
        np.multiply(self.raw.local_points, self.similarity.scale, out=target.local_points)


def merged(windows: Iterable[Prediction], count: int, recipe: LogerRecipe, mode: str) -> Iterator[Placed]:
    """Each of `count` frames once, a window at a time. Where two windows share a frame, the later one wins."""
    if mode not in (modes := options()["scale_mode"][1].choices):
        raise InputError(f"Windows are merged by one of {', '.join(modes)}, not {mode!r}.")
    similarity, earlier, last = Similarity(), None, len(spans(count, recipe)) - 1
    for number, window in enumerate(windows):
        if earlier and recipe.overlap and (mode != "none" or resets_before(number, recipe)):
            similarity = _estimate(earlier, window[: recipe.overlap], mode)
        kept = len(window) if number == last else len(window) - recipe.overlap
        earlier = Placed(window[kept:], similarity)
        yield Placed(window[:kept], similarity)


def relative_scale(earlier: Prediction, later: Prediction) -> float:
    """Between two predictions of the same frames: each frame votes with the half of its pixels that both trust most."""
    conf = np.minimum(earlier.conf[_SAMPLED], later.conf[_SAMPLED])
    trusted = conf >= np.median(conf, axis=(1, 2), keepdims=True)
    frames = zip(earlier.depth[_SAMPLED], later.depth[_SAMPLED], trusted, strict=True)
    votes = [_scale(_ratios(before[mask], after[mask]), "trimmed_mean") for before, after, mask in frames]
    return float(np.exp(consensus(np.log(votes))))


def _estimate(earlier: Placed, later: Prediction, mode: str) -> Similarity:
    if mode == "robust":
        scale = float(np.clip(earlier.similarity.scale * relative_scale(earlier.raw, later), *_SCALES))
        return Similarity.fit(later.camera_poses, earlier.camera_poses, scale)
    scale = 1.0
    if mode not in ("none", "se3"):
        frames = slice(None if mode.endswith("_all") else 1)
        scale = _scale(earlier.similarity.scale * _ratios(earlier.raw.depth[frames], later.depth[frames]), mode)
    return Similarity.fit(later.camera_poses[:1], earlier.camera_poses[:1], scale)


def _ratios(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    is_usable = np.isfinite(earlier) & np.isfinite(later) & (np.abs(later) > _LEAST_DEPTH)
    return earlier[is_usable].astype(np.float64) / later[is_usable]


def _scale(ratios: np.ndarray, mode: str) -> float:
    if not len(ratios):
        return 1.0
    ratios, quarter = np.sort(ratios), len(ratios) // 4
    if mode.startswith("trimmed_mean"):
        scale = ratios[quarter : len(ratios) - quarter].mean()
    else:
        median = ratios[(len(ratios) - 1) // 2]
        scale = (median + 1) / 2 if mode == "sim3_avg1" else median
    return float(np.clip(scale, *_SCALES))
