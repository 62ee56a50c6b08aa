"""The CPU rasteriser: Numba kernels behind one autograd function."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from longtake.splats.gaussians import Gaussians
from longtake.splats.kernels.cpu import blend, project
from longtake.splats.kernels.footprints import DEPTH, lens_of
from longtake.splats.raster.interface import Camera, Render


def rasterise(gaussians: Gaussians, camera: Camera, linear: bool) -> Render:
    pull = np.zeros((len(gaussians), 2), np.float32)
    channels = _Rasterise.apply(gaussians.table, camera.camera_from_world, camera, linear, pull)
    return Render.of(channels, linear, lambda: torch.from_numpy(pull))


class _Rasterise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, table: Tensor, pose: Tensor, camera: Camera, linear: bool, pull: np.ndarray) -> Tensor:
        p, lens, threads = camera.pinhole, lens_of(camera), numba.get_num_threads()
        scene = table.detach().contiguous().numpy(), pose.detach().float().contiguous().numpy()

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
        of_footprints, rows = blend.sum_pairs(of_pairs, members, drawn, len(footprints))
        of_table = np.zeros_like(table)
        of_pose = project.backward(table, pose, lens, linear, footprints, of_footprints, rows, of_table)
        blend.write_pulls(footprints, of_footprints, rows, pull)
        return torch.from_numpy(of_table), torch.from_numpy(of_pose.sum(0).reshape(4, 4)).float(), None, None, None
