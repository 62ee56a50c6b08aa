"""In the bpy wheel, with a job's scene open: does Blender see what the backend saw?"""

import json
import os
import subprocess
from pathlib import Path

import bpy
import numpy as np
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

from demo.in_blender import render_still


def read_picture(path: Path) -> np.ndarray:
    """[H, W, 3] sRGB from 0 to 1."""
    image = bpy.data.images.load(str(path))
    pixels = np.array(image.pixels).reshape(image.size[1], image.size[0], 4)[::-1, :, :3]
    bpy.data.images.remove(image)
    return pixels


def psnr(first: np.ndarray, second: np.ndarray) -> float:
    return float(-10 * np.log10(np.mean((first - second) ** 2) + 1e-12))


def by_trainer(job: Path, index: int, folder: Path) -> np.ndarray:
    command = ["-m", "longtake", "render", str(job), "-o", str(folder), "--frames", str(index)]
    subprocess.run([os.environ["LONGTAKE_PYTHON"], *command], check=True, capture_output=True)
    return read_picture(folder / f"{index:06d}.png")


def cycles_and_trainer(job: Path, index: int, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Both renders of a source frame, with the scene's settings as they are."""
    bpy.context.scene.frame_set(index + 1)
    return read_picture(render_still(folder / f"{index:06d}.cycles.png")), by_trainer(job, index, folder)


def aim_error(job: Path, index: int) -> float:
    """The worst distance, in pixels, between where cameras.json and where Blender's camera put a point."""
    cameras, scene = json.loads((job / "cameras.json").read_text()), bpy.context.scene
    lens, frame = cameras["intrinsics"], cameras["frames"][index]
    (fx, fy, cx, cy), pose = frame["intrinsics"], np.array(frame["world_from_camera"])
    generator, size = np.random.default_rng(0), (lens["width"], lens["height"])
    pixels, depths = generator.random((50, 2)) * size, generator.uniform(1, 30, (50, 1))
    rays = np.column_stack([(pixels - (cx, cy)) / (fx, fy), np.ones(50)])
    points = (rays * depths) @ pose[:3, :3].T + pose[:3, 3]
    scene.frame_set(index + 1)
    x, y, _ = np.array([world_to_camera_view(scene, scene.camera, Vector(point)) for point in points]).T
    seen = np.column_stack([x * scene.render.resolution_x, (1 - y) * scene.render.resolution_y])
    return float(np.linalg.norm(seen - pixels, axis=1).max())
