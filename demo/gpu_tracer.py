"""The same ray tracer, compiled for a GPU by numba-cuda."""

from collections.abc import Iterator

import numpy as np
from numba import cuda

from demo.tracer import World, expose

_BLOCK = 16, 8  # pixels


@cuda.jit
def _photograph(world: World, pose: np.ndarray, slopes: np.ndarray, image: np.ndarray) -> None:
    x, y = cuda.grid(2)
    if y < image.shape[0] and x < image.shape[1]:
        expose(world, pose, slopes, image, y, x)


def photographs(world: World, poses: np.ndarray, slopes: np.ndarray) -> Iterator[np.ndarray]:
    (height, width), rays = slopes.shape[:2], cuda.to_device(slopes)
    on_device = World(
        cuda.to_device(world.solids), cuda.to_device(world.cells), cuda.to_device(world.members), world.top
    )
    image, blocks = cuda.device_array((height, width, 3), np.uint8), (-(-width // _BLOCK[0]), -(-height // _BLOCK[1]))
    for pose in cuda.to_device(poses):
        _photograph[blocks, _BLOCK](on_device, pose, rays, image)
        yield image.copy_to_host()
