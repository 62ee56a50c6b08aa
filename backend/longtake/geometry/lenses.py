"""Lenses, through pycolmap's camera models."""

from dataclasses import asdict

import numpy as np
import pycolmap

from longtake.formats.cameras import Lens


def camera_of(lens: Lens, camera_id: int = 1) -> pycolmap.Camera:
    return pycolmap.Camera(camera_id=camera_id, **asdict(lens))


def lens_of(camera: pycolmap.Camera) -> Lens:
    return Lens(camera.model_name, camera.width, camera.height, camera.params.tolist())


def slopes_at(lenses: list[Lens], lens: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """[N, 2] x / z and y / z of the rays through [N, 2] pixels, each of its own [N] lens."""
    slopes, order = np.zeros(pixels.shape), np.argsort(lens, kind="stable")
    for each, rows in zip(lenses, np.split(order, np.searchsorted(lens[order], range(1, len(lenses)))), strict=True):
        slopes[rows] = camera_of(each).cam_from_img(pixels[rows].astype(float))
    return slopes


def unit_rays(camera: pycolmap.Camera, pixels: np.ndarray) -> np.ndarray:
    """[N, 3] in the camera's frame."""
    rays = np.column_stack([camera.cam_from_img(pixels.astype(float)), np.ones(len(pixels))])
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)
