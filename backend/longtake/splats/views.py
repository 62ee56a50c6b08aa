"""The keyframes as training sees them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from longtake.formats.cameras import CameraTrack, Pinhole
from longtake.geometry.result import DEPTH, Depth
from longtake.job import arrays
from longtake.job.folder import Job
from longtake.splats.horizons import open_horizons
from longtake.splats.photos import Photos
from longtake.splats.priors import DepthTarget
from longtake.video.masks import read_mask

CLIPPED = 0.98


@dataclass(frozen=True)
class View:
    frame: int
    world_from_camera: np.ndarray  # [4, 4] as it was solved
    pixels: Callable[[Pinhole], Tensor]  # [3, H, W] uint8 sRGB, at that camera's size
    depth: DepthTarget | None = None
    ignored: Callable[[Pinhole], Tensor] | None = None  # [H, W] bool, from the user's mask
    passing: Tensor | None = None  # [h, w] bool
    gain: np.ndarray = field(default_factory=lambda: np.ones(3))  # of the photo over the scene, in linear light
    white: float = 1e9  # above it the photo is clipped, and the scene may be brighter
    horizon: np.ndarray = field(default_factory=lambda: open_horizons(1)[0])  # for its first step
    prefetch: Callable[[list[int]], None] = lambda frames: None  # of any views that share its source

    def photo(self, pinhole: Pinhole) -> Tensor:
        """[3, H, W] from 0 to 1."""
        return self.pixels(pinhole) * (1 / 255)

    @property
    def is_masked(self) -> bool:
        return self.ignored is not None or self.passing is not None

    def excluded(self, pinhole: Pinhole) -> Tensor | None:
        """[H, W] bool."""
        ignored = self.ignored(pinhole) if self.ignored else None
        if self.passing is None:
            return ignored
        size = pinhole.height, pinhole.width
        passing = interpolate(self.passing[None, None].byte(), size, mode="nearest-exact")[0, 0] > 0
        return passing if ignored is None else passing | ignored

    def without(self, passing: Tensor) -> "View":
        return replace(self, passing=passing, depth=self.depth and self.depth.outside(passing))

    def target(self, pinhole: Pinhole, picture: Tensor) -> Tensor:
        """The photo, made to agree with `picture` wherever it is masked out, or clipped and outshone."""
        photo, excluded, picture = self.photo(pinhole), self.excluded(pinhole), picture.detach()
        photo = torch.where(photo > self.white, torch.maximum(photo, picture), photo)
        return photo if excluded is None else torch.where(excluded, picture, photo)


def expect(views: Sequence[View]) -> None:
    """Their pixels will be asked for next, in this order."""
    for first in views[:1]:
        first.prefetch([view.frame for view in views])


def stacked_pixels(views: Sequence[View], pinhole: Pinhole) -> Tensor:
    """[V, 3, h, w] uint8."""
    expect(views)
    return torch.stack([view.pixels(pinhole) for view in views])


def load_views(
    job: Job, track: CameraTrack, frames: np.ndarray, largest: Pinhole, kept: int, device: torch.device
) -> list[View]:
    """Up to `kept` photos stay on the device, at the `largest` size that will be asked for."""
    folder, depth = job.folder("seed"), arrays.load(job.folder("refine") / DEPTH, Depth)
    photos = Photos(folder, (largest.width, largest.height), frames[:kept].tolist(), device)

    @lru_cache(kept)
    def ignored(frame: int, pinhole: Pinhole) -> Tensor:
        return torch.from_numpy(read_mask(folder, frame, (pinhole.width, pinhole.height)) == 0).to(device)

    return [
        View(
            frame,
            track.uncorrected[frame],
            partial(photos.pixels, frame),
            DepthTarget.of(depth, frame, track.pinhole, device),
            partial(ignored, frame) if read_mask(folder, frame, (1, 1)) is not None else None,
            prefetch=photos.expect,
        )
        for frame in frames.tolist()
    ]
