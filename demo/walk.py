"""A handheld walk through the courtyard. `python -m demo.walk` makes the bundled clip."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import av
import numpy as np
from scipy.spatial.transform import Rotation

from demo.courtyard import courtyard
from demo.tracer import World, trace_rays
from longtake.formats.cameras import Pinhole
from longtake.parallel import ahead

CLIP = Path(__file__).with_name("courtyard.mp4")


@dataclass(frozen=True)
class Walk:
    width: int = 640
    height: int = 360
    frames: int = 180
    degrees: float = 80.0  # of the arc around the fountain
    distortion: float = -0.04  # a ray at radius r lands at r (1 + distortion r^2)

    @property
    def pinhole(self) -> Pinhole:
        focal = 0.8 * max(self.width, self.height)
        return Pinhole(self.width, self.height, focal, focal, self.width / 2, self.height / 2)

    def pinhole_at(self, frame: int) -> Pinhole:
        return self.pinhole

    @cached_property
    def world(self) -> World:
        return courtyard()

    @cached_property
    def world_from_camera(self) -> np.ndarray:
        """[frames, 4, 4] with footsteps."""
        progress = np.linspace(0, 1, self.frames)
        seconds = progress * self.degrees / 13
        angle = np.radians(-85 + self.degrees * (progress - 0.5))
        radius = 5.0 - 0.9 * np.sin(np.pi * progress)
        height = 1.55 + 0.12 * np.sin(1.3 * seconds) + 0.015 * np.sin(11 * seconds)
        positions = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
        return handheld(positions, (0, 0, 1.0) - positions, seconds)

    def slopes(self, frame: int, pixels: np.ndarray) -> np.ndarray:
        pinhole = self.pinhole_at(frame)
        slopes = distorted = (pixels - (pinhole.cx, pinhole.cy)) / pinhole.fx
        for _ in range(4 if self.distortion else 0):
            slopes = distorted / (1 + self.distortion * (slopes**2).sum(-1, keepdims=True))
        return slopes

    def look(self, frame: int, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At [N, 2] pixels: sRGB from 0 to 1, depth (infinite in the sky), and the ray in the world."""
        pose = self.world_from_camera[frame]
        rays = np.column_stack([self.slopes(frame, pixels), np.ones(len(pixels))]) @ pose[:3, :3].T
        seen = trace_rays(self.world, tuple(pose[:3, 3]), rays)
        return seen[:, :3].clip(0, 1), seen[:, 3], rays

    def image(self, frame: int) -> np.ndarray:
        """[H, W, 3] uint8, from four rays a pixel."""
        x, y = np.meshgrid(np.arange(0.25, self.width, 0.5), np.arange(0.25, self.height, 0.5))
        colors = self.look(frame, np.column_stack([x.ravel(), y.ravel()]))[0]
        return (255 * colors.reshape(self.height, 2, self.width, 2, 3).mean((1, 3))).round().astype(np.uint8)

    def write_video(self, path: Path) -> Path:
        return write_video(path, map(self.image, range(self.frames)))


def handheld(positions: np.ndarray, forward: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """[F, 4, 4] upright cameras in an unsteady hand."""
    forward = forward / np.linalg.norm(forward, axis=1, keepdims=True)
    right = np.cross(forward, (0, 0, 1))
    right /= np.linalg.norm(right, axis=1, keepdims=True)
    hertz = np.array([[0.23, 0.17, 0.31], [0.9, 0.7, 0.8], [1.8, 2.1, 1.5]])  # for each axis
    shake = (np.sin(2 * np.pi * hertz * seconds[:, None, None] + 9 * hertz) * [[1.0], [0.3], [0.1]]).sum(1)
    poses = np.tile(np.eye(4), (len(positions), 1, 1))
    steady = np.stack([right, np.cross(forward, right), forward], axis=2)
    poses[:, :3, :3], poses[:, :3, 3] = steady @ Rotation.from_rotvec(shake, degrees=True).as_matrix(), positions
    return poses


def write_video(path: Path, images: Iterable[np.ndarray], rate: int = 30, quickly: bool = False) -> Path:
    """H.264 in BT.709, as a phone would; the same on any machine, unless written `quickly`."""
    images = iter(images)
    first = next(images)
    with av.open(f"file:{path}", "w") as container:
        effort = {"preset": "superfast"} if quickly else {"x264-params": "threads=1:cpu-independent=1"}
        stream = container.add_stream("libx264", rate, options={"crf": "18", **effort})
        codec = stream.codec_context
        codec.thread_type = "FRAME" if quickly else codec.thread_type
        codec.height, codec.width = first.shape[:2]
        codec.colorspace = codec.color_primaries = codec.color_trc = 1
        frames = (av.VideoFrame.from_ndarray(image, format="rgb24") for image in chain([first], images))
        for frame in ahead(each.reformat(format="yuv420p", dst_colorspace="ITU709") for each in frames):
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


if __name__ == "__main__":
    Walk().write_video(CLIP)
