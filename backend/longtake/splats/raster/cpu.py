"""The CPU rasteriser: Numba kernels behind one autograd function."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from longtake.splats.gaussians import Gaussians
from longtake.splats.kernels import blend, project
from longtake.splats.kernels.footprints import DEPTH, PULL_X, Lens
from longtake.splats.raster.interface import Camera, Render


def rasterise(gaussians: Gaussians, camera: Camera, linear: bool) -> Render:
    pull = np.zeros((len(gaussians), 2), np.float32)
    channels = _Rasterise.apply(gaussians.table, camera.camera_from_world, camera, linear, pull)
    color, depth, alpha = channels.split([3, 1, 1])
    return Render(color, depth.squeeze(0), alpha.squeeze(0), linear, lambda: torch.from_numpy(pull))


class _Rasterise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, table: Tensor, pose: Tensor, camera: Camera, linear: bool, pull: np.ndarray) -> Tensor:
        p, threads = camera.pinhole, numba.get_num_threads()
        numbers = (p.width, p.height, p.fx, p.fy, p.cx, p.cy, camera.near, camera.blur, *camera.slope_limits())
        scene = table.detach().contiguous().numpy(), pose.detach().double().contiguous().numpy()
        lens = Lens(*map(float, numbers))

        footprints, boxes = project.forward(*scene, lens, linear)
        on_screen = np.flatnonzero(boxes[:, 1])
        order = on_screen[np.argsort(footprints[on_screen, DEPTH])]
        tiles = blend.sort_into_tiles(order, boxes, p.width, p.height)
        channels, drawn = blend.forward(footprints, boxes, *tiles, p.width, p.height, threads)

        context.state = (*scene, lens, linear), footprints, boxes, tiles, drawn, pull, threads
        output = torch.from_numpy(channels)  # [5, H, W]
        context.save_for_backward(output)
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple:
        (table, pose, lens, linear), footprints, boxes, (starts, members), drawn, pull, threads = context.state
        images = context.saved_tensors[0].detach().numpy(), gradient.contiguous().numpy()
        of_pairs = blend.backward(footprints, boxes, starts, members, drawn, *images, threads)
        of_footprints = blend.sum_pairs(of_pairs, members, drawn, len(footprints))
        of_table, of_pose = project.backward(table, pose, lens, linear, of_footprints, threads)
        pull[:] = of_footprints[:, PULL_X:]
        return torch.from_numpy(of_table), torch.from_numpy(of_pose.sum(0)).float(), None, None, None
