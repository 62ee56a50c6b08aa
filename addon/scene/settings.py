"""Scene settings under which a render lines up with the footage and looks like it."""

import bpy

from longtake.job.result import Result

from .keys import FIRST_FRAME

_SAMPLES = 32  # enough for the denoiser: splats only emit


def match_footage(scene: bpy.types.Scene, result: Result) -> None:
    track, pinhole, render = result.track, result.track.pinhole, scene.render
    render.resolution_x, render.resolution_y, render.resolution_percentage = pinhole.width, pinhole.height, 100
    render.pixel_aspect_x, render.pixel_aspect_y = max(pinhole.fy / pinhole.fx, 1), max(pinhole.fx / pinhole.fy, 1)
    render.fps = max(round(track.frame_rate), 1)
    render.fps_base = render.fps / track.frame_rate
    scene.frame_start = scene.frame_current = FIRST_FRAME
    scene.frame_end = FIRST_FRAME + len(track.times) - 1

    # Splats hold the footage's finished colours, so the view must add no look of its own.
    scene.view_settings.view_transform = "Standard" if result.blend == "linear" else "Raw"
    render.engine = "CYCLES"
    scene.cycles.device = "GPU"  # Cycles takes the CPU where the preferences name no GPU
    scene.cycles.samples = _SAMPLES
    scene.cycles.filter_width = render.filter_size = result.filter_width
