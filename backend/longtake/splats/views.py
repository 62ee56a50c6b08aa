"""The keyframes as training sees them."""

from collections.abc import Callable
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
from longtake.parallel import parallel_map
from longtake.splats.priors import DepthTarget
from longtake.video.images import read_image
from longtake.video.keyframes import image_path
from longtake.video.masks import read_mask

CLIPPED = 0.98
_FILTERED = 8  # the greatest reduction that gets a proper filter; beyond it, whole pixels are averaged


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


def reduced(pixels: Tensor, pinhole: Pinhole) -> Tensor:
    """uint8 [3, H, W] at a camera's size."""
    size = pinhole.height, pinhole.width
    if pixels.shape[1:] == size:
        return pixels
    filter = {"mode": "area"} if pixels.shape[2] > _FILTERED * pinhole.width else {"mode": "bicubic", "antialias": True}
    return interpolate(pixels[None].float(), size, **filter)[0].round_().clamp_(0, 255).byte()


def load_views(
    job: Job, track: CameraTrack, frames: np.ndarray, device: torch.device, cached_photos: int
) -> list[View]:
    """The last `cached_photos` that were used stay on the device, as do their last few reductions."""
    folder, depth = job.folder("seed"), arrays.load(job.folder("refine") / DEPTH, Depth)
    cached_photos = min(cached_photos, len(frames))

    @lru_cache(cached_photos)
    def whole(frame: int) -> Tensor:
        return torch.from_numpy(read_image(image_path(folder, frame))).to(device).permute(2, 0, 1).contiguous()

    @lru_cache(3 * cached_photos)
    def pixels(frame: int, pinhole: Pinhole) -> Tensor:
        return reduced(whole(frame), pinhole)

    @lru_cache(cached_photos)
    def ignored(frame: int, pinhole: Pinhole) -> Tensor:
        return torch.from_numpy(read_mask(folder, frame, (pinhole.width, pinhole.height)) == 0).to(device)

    parallel_map(whole, frames[:cached_photos].tolist(), lambda done: None)
    return [
        View(
            frame,
            track.uncorrected[frame],
            partial(pixels, frame),
            DepthTarget.of(depth, frame, track.pinhole, device),
            partial(ignored, frame) if read_mask(folder, frame, (1, 1)) is not None else None,
        )
        for frame in frames.tolist()
    ]
