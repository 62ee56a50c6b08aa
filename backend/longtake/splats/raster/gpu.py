"""The GPU rasteriser: Triton kernels behind one autograd function. Training calls the kernels directly."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from longtake.splats.gaussians import Gaussians, by_columns
from longtake.splats.kernels.footprints import GRADIENT_COLUMNS, lens_of
from longtake.splats.kernels.gpu import blend, project, update
from longtake.splats.kernels.gpu.clusters import unknown_bounds
from longtake.splats.kernels.gpu.tiles import sort_into_tiles
from longtake.splats.raster.interface import Camera, Render


def rasterise(gaussians: Gaussians, camera: Camera, linear: bool) -> Render:
    pulls: list[Tensor] = []
    channels = _Rasterise.apply(gaussians.table, camera.camera_from_world, camera, linear, pulls)
    return Render.of(channels, linear, pulls.pop)


class _Rasterise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, table: Tensor, pose: Tensor, camera: Camera, linear: bool, pulls: list) -> Tensor:
        table, pose, lens = by_columns(table), pose.contiguous(), lens_of(camera)
        size = camera.pinhole.width, camera.pinhole.height
        camera, boxes = replace(camera, camera_from_world=pose), unknown_bounds(table)
        footprints, rows, found, _ = project.forward(table, table.shape[1], camera, linear, len(table), boxes)
        tiles = sort_into_tiles(footprints, rows, found, size, None)
        blended = blend.forward(footprints, tiles)
        context.state = (table, pose, lens, linear), footprints, tiles, blended, pulls
        return blended.channels.detach()  # a tensor of its own, or the graph would hold itself

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple:
        scene, footprints, tiles, blended, pulls = context.state
        of_footprints = footprints.new_zeros(len(footprints), GRADIENT_COLUMNS)
        blend.backward(footprints, tiles, blended, gradient.contiguous(), of_footprints)
        of_table, of_pose, pull = update.differentiate(*scene, footprints, of_footprints)
        pulls.append(pull)
        return of_table, of_pose, None, None, None
