"""Animation curves, written in one go."""

import bpy
import numpy as np

FIRST_FRAME = 1  # Blender numbers a movie's frames from 1, where the job's indices start at 0

_CONSTANT, _LINEAR = 0, 1  # a key's interpolation


def key_every_frame(owner: bpy.types.ID, data_path: str, values: np.ndarray, cuts: list[int]) -> None:
    """`values` [F] or [F, components]. They jump at `cuts`, so that motion blur does not smear across one."""
    animation, frames = owner.animation_data_create(), np.arange(len(values))
    animation.action = action = animation.action or bpy.data.actions.new(owner.name)
    setattr(owner, data_path, values[0].tolist())
    interpolation = np.where(np.isin(frames + 1, cuts) | (values.dtype == bool), _CONSTANT, _LINEAR).tolist()
    for index, component in enumerate(values.reshape(len(values), -1).T):
        if bpy.app.version < (4, 4):
            curve = action.fcurves.new(data_path, index=index)
        else:
            curve = action.fcurve_ensure_for_datablock(owner, data_path, index=index)
        curve.keyframe_points.add(len(frames))
        places = np.column_stack([FIRST_FRAME + frames, component])
        curve.keyframe_points.foreach_set("co", places.astype(np.float32).ravel())
        curve.keyframe_points.foreach_set("interpolation", interpolation)
        curve.update()
