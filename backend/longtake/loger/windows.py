"""How a video is cut into overlapping windows, and what the network says about each."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from PIL import Image

from longtake.job.recipe import LogerRecipe
from longtake.video.images import Size

PATCH = 14  # pixels


@dataclass(frozen=True)
class Prediction:
    """For N consecutive frames, in a world and at a scale of the network's choosing."""

    camera_poses: np.ndarray  # [N, 4, 4] world_from_camera
    local_points: np.ndarray  # [N, H, W, 3] in each camera's frame
    conf: np.ndarray  # [N, H, W] logits

    def __len__(self) -> int:
        return len(self.camera_poses)

    def __getitem__(self, frames: slice) -> "Prediction":
        return Prediction(self.camera_poses[frames], self.local_points[frames], self.conf[frames])

    @property
    def depth(self) -> np.ndarray:
        return self.local_points[..., 2]


def spans(count: int, recipe: LogerRecipe) -> list[range]:
    """The frames of each window. The first to reach the end is the last, and is not padded."""
    starts = range(0, max(count - recipe.overlap, 1), recipe.window - recipe.overlap)
    return [range(start, min(start + recipe.window, count)) for start in starts]


def resets_before(window: int, recipe: LogerRecipe) -> bool:
    return recipe.reset > 0 and window % recipe.reset == 0


def model_size(source: Size, pixels: int) -> Size:
    """Whole patches, at nearly the source's aspect, with at most `pixels` pixels."""
    width, height = source
    scale = sqrt(pixels / (width * height))
    across, down = round(scale * width / PATCH), round(scale * height / PATCH)
    while across * down * PATCH**2 > pixels:
        across, down = (across - 1, down) if across * height > down * width else (across, down - 1)
    return PATCH * max(across, 1), PATCH * max(down, 1)


def at_model_size(image: np.ndarray, size: Size) -> np.ndarray:
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.LANCZOS))
