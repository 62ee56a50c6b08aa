"""Scene settings under which a render lines up with the footage and looks like it."""

import bpy

from longtake.job.result import Result

from ..nodes.splat import IS_NATIVE
from ..take import Take
from .camera import mark_timeline
from .keys import Timing

_SAMPLES = 32  # enough for the denoiser: splats only emit
_LAYERS = 1024  # of cards that a ray may pass through; Cycles' default leaves black holes


def match_footage(scene: bpy.types.Scene, take: Take) -> None:
    result = Result(take.report, take.track, [], [])
    track, pinhole, render = result.track, result.track.pinhole, scene.render
    timing = Timing.of(track, result.report)
    scene.camera = take.part("camera") or scene.camera
    render.resolution_x, render.resolution_y, render.resolution_percentage = pinhole.width, pinhole.height, 100
    render.pixel_aspect_x, render.pixel_aspect_y = max(pinhole.fy / pinhole.fx, 1), max(pinhole.fx / pinhole.fy, 1)
    render.fps = max(round(track.frame_rate), 1)
    render.fps_base = render.fps / track.frame_rate
    scene.frame_start, scene.frame_end = timing.first, timing.first + len(track.times) - 1
    scene.frame_current = min(max(scene.frame_current, scene.frame_start), scene.frame_end)
    mark_timeline(scene, track, timing)

    # Splats hold the footage's finished colours, so the view must add no look of its own.
    view = scene.view_settings
    view.view_transform = "Standard" if result.blend == "linear" else "Raw"
    view.look, view.exposure, view.gamma = "None", 0, 1
    scene.cycles.filter_width = render.filter_size = result.filter_width
    if not IS_NATIVE:
        scene.cycles.transparent_max_bounces = _LAYERS


def start_scene(scene: bpy.types.Scene, take: Take) -> None:
    """One that is the take's own."""
    match_footage(scene, take)
    scene.render.engine, scene.cycles.samples = "CYCLES", _SAMPLES
    scene.cycles.device = "GPU"  # Cycles takes the CPU where the preferences name no GPU
