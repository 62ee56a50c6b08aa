"""The keyframes as training sees them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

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


@dataclass(frozen=True)
class View:
    frame: int
    pose: CorrectedPose
    photo: Callable[[Pinhole], Tensor]  # [3, H, W] sRGB from 0 to 1, at that camera's size
    depth: DepthTarget | None = None

    @torch.no_grad()
    def calibrate_pose(self, draw: Draw, pinhole: Pinhole, unit: float) -> None:
        thumbnail = pinhole.resized(32, 32)
        render = draw(thumbnail, self.pose.camera_from_world())
        self.pose.calibrate(thumbnail, inverse_depth(render.depth, render.alpha, unit).cpu().numpy() / unit)


def load_views(job: Job, track: CameraTrack, device: torch.device, cached_photos: int) -> list[View]:
    """The solved keyframes. Photos are read when first used, and the last `cached_photos` stay on the device."""
    folder = job.folder("refine")
    depth = arrays.load(folder / DEPTH, Depth)

    @lru_cache(cached_photos)
    def stored(frame: int, pinhole: Pinhole) -> Tensor:
        image = resized(read_image(image_path(folder, frame)), (pinhole.width, pinhole.height))
        return torch.from_numpy(image).to(device).permute(2, 0, 1).contiguous()

    def photo(frame: int, pinhole: Pinhole) -> Tensor:
        return stored(frame, pinhole) * (1 / 255)

    return [
        View(
            frame,
            CorrectedPose(track.uncorrected[frame]),
            partial(photo, frame),
            DepthTarget.of(depth, frame, track.pinhole, device),
        )
        for frame in track.solved.nonzero()[0].tolist()
    ]
