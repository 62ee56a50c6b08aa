"""The keyframes as training sees them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from longtake.formats.cameras import CameraTrack, Pinhole
from longtake.geometry.result import DEPTH, Depth
from longtake.job import arrays
from longtake.job.folder import Job
from longtake.splats.poses import CorrectedPose
from longtake.splats.priors import DepthTarget, inverse_depth
from longtake.splats.studio import Draw
from longtake.video.images import read_image, resized
from longtake.video.keyframes import image_path
from longtake.video.masks import read_mask

_CLIPPED = 0.98
_STIFFNESS = 0.015  # of an adjusted pose: the loss's slope, for each pixel by which a correction shifts the picture


@dataclass(frozen=True)
class View:
    frame: int
    pose: CorrectedPose
    photo: Callable[[Pinhole], Tensor]  # [3, H, W] sRGB from 0 to 1, at that camera's size
    depth: DepthTarget | None = None
    ignored: Callable[[Pinhole], Tensor | None] = lambda pinhole: None  # [H, W] bool, from the user's mask
    gain: Tensor | None = None  # [3] how much brighter the photo is than the scene, in linear light

    def target(self, pinhole: Pinhole, picture: Tensor) -> Tensor:
        """The photo, made to agree with `picture` wherever it is masked out, or clipped and outshone."""
        photo, ignored, picture = self.photo(pinhole), self.ignored(pinhole), picture.detach()
        if self.gain is not None:
            photo = torch.where(photo > _CLIPPED, torch.maximum(photo, picture), photo)
        return photo if ignored is None else torch.where(ignored, picture, photo)

    @torch.no_grad()
    def calibrate_pose(self, draw: Draw, pinhole: Pinhole, unit: float) -> None:
        thumbnail = pinhole.resized(32, 32)
        render = draw(thumbnail, self.pose.camera_from_world())
        self.pose.calibrate(thumbnail, inverse_depth(render.depth, render.alpha, unit).cpu().numpy() / unit)


def load_views(
    job: Job, track: CameraTrack, frames: np.ndarray, device: torch.device, cached_photos: int
) -> list[View]:
    """Photos are read when first used, and the last `cached_photos` stay on the device."""
    folder = job.folder("seed")
    depth, facts = arrays.load(job.folder("refine") / DEPTH, Depth), job.facts()
    focal = track.pinhole.resized(*facts["training_size"]).fx
    stiffness = _STIFFNESS * focal**2 if facts["adjusted"] else 0.0

    @lru_cache(cached_photos)
    def stored(frame: int, pinhole: Pinhole) -> Tensor:
        image = resized(read_image(image_path(folder, frame)), (pinhole.width, pinhole.height))
        return torch.from_numpy(image).to(device).permute(2, 0, 1).contiguous()

    @lru_cache(cached_photos)
    def ignored(frame: int, pinhole: Pinhole) -> Tensor | None:
        mask = read_mask(folder, frame, (pinhole.width, pinhole.height))
        return None if mask is None else torch.from_numpy(mask == 0).to(device)

    def photo(frame: int, pinhole: Pinhole) -> Tensor:
        return stored(frame, pinhole) * (1 / 255)

    return [
        View(
            frame,
            CorrectedPose(track.uncorrected[frame], stiffness),
            partial(photo, frame),
            DepthTarget.of(depth, frame, track.pinhole, device),
            partial(ignored, frame),
        )
        for frame in frames.tolist()
    ]
