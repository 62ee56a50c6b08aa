"""Animation curves, written in one go."""

from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from longtake.formats.cameras import CameraTrack

_CONSTANT, _LINEAR = 0, 1  # a key's interpolation


@dataclass(frozen=True)
class Timing:
    """Where a track's rows lie on the timeline."""

    first: int  # Blender numbers a movie's frames from 1, where the job's indices start at 0
    cuts: list[int]  # rows

    @classmethod
    def of(cls, track: CameraTrack, report: dict[str, Any]) -> "Timing":
        return cls(track.start + 1, report.get("cuts", []))

    def key(self, owner: bpy.types.ID, data_path: str, values: np.ndarray) -> None:
        """`values` [F] or [F, components] replace any keys. They jump at cuts, so that motion blur does not smear."""
        rows = np.arange(len(values))
        setattr(owner, data_path, values[0].tolist())
        interpolation = np.where(np.isin(rows + 1, self.cuts) | (values.dtype == bool), _CONSTANT, _LINEAR).tolist()
        for index, component in enumerate(values.reshape(len(values), -1).T):
            curve = _curve(owner, data_path, index)
            curve.keyframe_points.clear()
            curve.keyframe_points.add(len(rows))
            places = np.column_stack([self.first + rows, component])
            curve.keyframe_points.foreach_set("co", places.astype(np.float32).ravel())
            curve.keyframe_points.foreach_set("interpolation", interpolation)
            curve.update()

    def show_during(self, obj: bpy.types.Object, is_shown: np.ndarray) -> None:
        """Shots stand in the same place, so each shows only during its own [F] frames."""
        for data_path in () if is_shown.all() else ("hide_render", "hide_viewport"):
            self.key(obj, data_path, ~is_shown)


def _curve(owner: bpy.types.ID, data_path: str, index: int) -> bpy.types.FCurve:
    animation = owner.animation_data_create()
    animation.action = action = animation.action or bpy.data.actions.new(owner.name)
    if bpy.app.version < (4, 4):
        return action.fcurves.find(data_path, index=index) or action.fcurves.new(data_path, index=index)
    return action.fcurve_ensure_for_datablock(owner, data_path, index=index)
