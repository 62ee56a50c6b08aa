"""A proxy mesh for each shot, on which other objects can stand and cast their shadows."""

from math import ceil
from pathlib import Path

import torch

from longtake.exports.destination import check_file, shot_files
from longtake.exports.meter import announce
from longtake.exports.proxy.depth import DepthMap, depth_map
from longtake.exports.proxy.surface import fused_mesh
from longtake.exports.shots import blocks_with_splats, keyframe_rows
from longtake.job.errors import InputError
from longtake.job.events import Listener, Notice
from longtake.job.result import Result
from longtake.job.task import Meter, OnProgress
from longtake.splats.device import choose_device
from longtake.splats.render import staged
from longtake.video.images import within

_PIXELS, _ALL_PIXELS = 320 * 180, 2**25  # of one depth map, and of a shot's together
_MOST_MAPS = 4000


def export_mesh(result: Result, path: Path, wanted: str, emit: Listener) -> None:
    check_file(path, (".ply",))
    shots, device = blocks_with_splats(result, emit), choose_device(wanted, lambda text: emit(Notice(text)))
    meter = Meter(announce("Making the mesh", emit), len(shots))
    with shot_files(path, shots) as files:
        triangles = 0
        for shot, file in files.items():
            maps = _depth_maps(result, shot, device, meter.part(0.4), emit)
            mesh = fused_mesh(maps, result.points[shot].positions, meter.part(0.6))
            mesh.write(file)
            triangles += len(mesh)
        if not triangles:
            raise InputError("The splats show the camera no solid surface to make a mesh of.")


def _depth_maps(
    result: Result, shot: int, device: torch.device, on_progress: OnProgress, emit: Listener
) -> list[DepthMap]:
    rows, track, maps = keyframe_rows(result.track, shot), result.track, []
    rows = rows[:: ceil(len(rows) / _MOST_MAPS)]
    pinhole = track.pinhole.resized(*within(result.report["training_size"], min(_PIXELS, _ALL_PIXELS // len(rows))))
    for stretch, load, studio in staged(result, rows.tolist(), pinhole, device, emit):
        gaussians = load()
        for row in stretch:
            maps.append(depth_map(gaussians, studio, pinhole, track.world_from_camera[row]))
            on_progress(len(maps) / len(rows))
        del gaussians
    return maps
