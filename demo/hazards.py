"""The walk as a phone might really film it. Each hazard changes the pictures and keeps the truth."""

from dataclasses import dataclass

import numpy as np

from demo.walk import Walk
from longtake.formats.cameras import Pinhole

# From where to where each walks, and in what coat.
_PEOPLE = (
    ((-4.0, 1.0), (4.0, 2.6), (30, 50, 150)),  # behind the fountain
    ((3.5, -1.6), (-3.5, -1.9), (200, 30, 40)),  # against the camera, which makes it look like a nearer statue
    ((2.2, 4.0), (1.6, -2.2), (235, 225, 90)),  # along the line of sight, hiding one spot for half the clip
)


@dataclass(frozen=True)
class Stabilised(Walk):
    """Stabilisation slides the crop against the shake, and the focus breathes. `zoom` is a slow, deliberate one."""

    zoom: float = 1.0

    def pinhole_at(self, frame: int) -> Pinhole:
        steady, phase = self.pinhole, frame / self.frames
        scale = 1 + 0.015 * np.sin(23 * phase) + (self.zoom - 1) * np.interp(phase, [0.45, 0.55], [0, 1])
        x, y = 0.02 * self.width * np.sin([37 * phase, 53 * phase + 1])
        return Pinhole(self.width, self.height, scale * steady.fx, scale * steady.fy, steady.cx + x, steady.cy + y)


def exposed(image: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Brighter by [3] stops in linear light, and clipped."""
    levels = np.arange(256)[:, None] / 255
    linear = np.where(levels > 0.04045, ((levels + 0.055) / 1.055) ** 2.4, levels / 12.92) * 2**stops
    table = np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear).clip(0, 1)
    return (255 * table).round().astype(np.uint8)[image, np.arange(3)]


def swing(frame: int, frames: int) -> np.ndarray:
    """[3] stops: a whole one from darkest to brightest, twice over, and a drifting white balance."""
    phase = 2 * np.pi * frame / frames
    return 0.5 * np.sin(2 * phase) + 0.1 * np.cos(3 * phase) * np.array([1, 0, -1])


def with_figures(image: np.ndarray, walk: Walk, frame: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """With up to three people, each a cut-out that faces the camera; and [H, W] where they are."""
    pixels = np.indices((walk.width, walk.height)).T.reshape(-1, 2) + 0.5
    _, depth, rays = walk.look(frame, pixels)
    pose, progress = walk.world_from_camera[frame], frame / walk.frames
    colors, is_covered = image.reshape(-1, 3).copy(), np.zeros(len(pixels), bool)
    for start, end, coat in _PEOPLE[:count]:
        feet = np.append(np.add(start, progress * np.subtract(end, start)), 0) - pose[:3, 3]
        reach = feet[:2] @ feet[:2] / (rays[:, :2] @ feet[:2])
        across = (reach[:, None] * rays - feet) @ np.cross(feet, (0, 0, 1)) / np.hypot(*feet[:2])
        up, stride = reach * rays[:, 2] - feet[2], 0.13 + 0.1 * np.sin(60 * progress)
        parts = (
            ((np.abs(np.abs(across) - stride * (1 - up)) < 0.09) & (up > 0) & (up < 0.9), (40, 40, 55)),
            ((across / 0.27) ** 4 + ((up - 1.15) / 0.36) ** 4 < 1, coat),
            (np.hypot(across, up - 1.62) < 0.12, (205, 155, 125)),
        )
        is_nearer, cloth = (reach > 0) & (reach < depth), 0.85 + 0.15 * np.sign(np.sin(35 * across) * np.sin(30 * up))
        for is_part, color in parts:
            rows = is_part & is_nearer
            colors[rows], depth[rows], is_covered[rows] = cloth[rows, None] * color, reach[rows], True
    return colors.reshape(image.shape), is_covered.reshape(image.shape[:2])
