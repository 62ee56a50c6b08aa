"""From the footage's lenses to one ideal pinhole camera."""

import cv2
import numpy as np

from longtake.formats.cameras import Lens, Pinhole
from longtake.geometry.colmap import camera_of
from longtake.video.images import Size


def shared_pinhole(lenses: list[Lens]) -> Pinhole:
    """The widest camera of the footage's size that sees nothing outside any of the lenses' pictures."""
    first = camera_of(lenses[0])
    width, height, cx, cy = first.width, first.height, first.principal_point_x, first.principal_point_y
    if len(lenses) == 1 and first.is_undistorted():
        return Pinhole(width, height, first.focal_length_x, first.focal_length_y, cx, cy)
    along = np.linspace(0, 1, 65)
    edges = [np.column_stack(np.broadcast_arrays(*xy)) for end in (0, 1) for xy in ((along, end), (end, along))]
    border = np.concatenate(edges) * (width, height)
    rays = np.concatenate([camera_of(lens).cam_from_img(border) for lens in lenses])
    # At this focal length a ray falls on the new picture's edge; at any longer one, outside it.
    with np.errstate(divide="ignore"):
        on_edge = (np.where(rays > 0, (width - cx, height - cy), (cx, cy)) / np.abs(rays)).min(axis=1)
    focal = float(np.nanmax(on_edge))
    return Pinhole(width, height, focal, focal, cx, cy)


class Undistorter:
    """Resamples pictures of one `size` from a lens to a pinhole, both given at the source's size."""

    def __init__(self, lens: Lens, pinhole: Pinhole, size: Size) -> None:
        self._camera, self._pinhole = camera_of(lens), pinhole
        small = pinhole.resized(*size)
        grid = np.stack(np.meshgrid(*map(np.arange, size)), axis=-1).reshape(-1, 2)
        rays = np.column_stack([(grid + 0.5 - (small.cx, small.cy)) / (small.fx, small.fy), np.ones(len(grid))])
        sources = self._camera.img_from_cam(rays) * size / (lens.width, lens.height) - 0.5
        self._sources = sources.reshape(size[1], size[0], 2).astype(np.float32)

    def image(self, image: np.ndarray) -> np.ndarray:
        x, y = self._sources.transpose(2, 0, 1)
        return cv2.remap(image, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)

    def pixels(self, pixels: np.ndarray) -> np.ndarray:
        """[N, 2] at the source's size."""
        return self._pinhole.project(np.column_stack([self._camera.cam_from_img(pixels), np.ones(len(pixels))]))
