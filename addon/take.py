"""A reconstruction in a file: an empty that remembers its job, and the objects that are its parts.

All of it is in custom properties, so it survives renaming, undo and saving, and needs no job folder.
"""

import json
import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import bpy
from bpy.types import Context, Object
from mathutils import Matrix

if TYPE_CHECKING:
    from longtake.formats.cameras import CameraTrack

Kind = Literal["camera", "path", "uncorrected", "points", "splats", "proxy", "crop"]

# On the empty.
JOB, FOOTAGE = "longtake_job", "longtake_footage"
_REPORT, _CAMERAS = "longtake_report", "longtake_cameras"  # those files; the second is compressed
IS_LIVE = "longtake_is_live"  # until its job has ended
# On a part.
_KIND, _SHOT, _BLOCK = "longtake_part", "longtake_shot", "longtake_block"
BLEND = "longtake_blend"  # of splats: linear or srgb
BAKED = "longtake_baked"  # of splats: the 4x4 matrix that has been baked into them


@dataclass(frozen=True)
class Take:
    root: Object

    @classmethod
    def holding(cls, obj: Object | None) -> "Take | None":
        while obj and _CAMERAS not in obj:
            obj = obj.parent
        return obj and cls(obj)

    @classmethod
    def of(cls, context: Context) -> "Take | None":
        """That of the active object, or else the scene's last."""
        roots = (obj for obj in context.scene.objects if _CAMERAS in obj)
        return cls.holding(context.view_layer.objects.active) or cls.holding([None, *roots][-1])

    @classmethod
    def with_id(cls, session_uid: int) -> "Take | None":
        """The way to come back to one later: undo frees every object, but keeps these numbers."""
        return cls.holding(next((obj for obj in bpy.data.objects if obj.session_uid == session_uid), None))

    @property
    def job(self) -> Path:
        return self._path(JOB)

    @property
    def footage(self) -> Path:
        return self._path(FOOTAGE)

    @property
    def report(self) -> dict[str, Any]:
        return json.loads(self.root[_REPORT])

    @property
    def track(self) -> "CameraTrack":
        """In the job's world."""
        from longtake.formats.cameras import CameraTrack  # with NumPy, which would slow Blender's start

        return CameraTrack.decode(zlib.decompress(self.root[_CAMERAS]))

    def remember(self, report: dict[str, Any], track: "CameraTrack") -> None:
        self.root[_REPORT], self.root[_CAMERAS] = json.dumps(report), zlib.compress(track.encode(), 1)

    @property
    def shot(self) -> int:
        """The one that shows at the current frame."""
        return min((shot_of(obj) for obj in self.parts("splats", "points") if not obj.hide_viewport), default=0)

    def parts(self, *kinds: Kind, shot: int | None = None) -> list[Object]:
        found = (obj for obj in self.root.children_recursive if obj.get(_KIND) in kinds and obj.users_scene)
        return sorted((obj for obj in found if shot in (None, shot_of(obj))), key=place_of)

    def part(self, kind: Kind, shot: int = 0, block: int = 0) -> Object | None:
        return next((obj for obj in self.parts(kind) if place_of(obj) == (shot, block)), None)

    def add(self, kind: Kind, name: str, data: bpy.types.ID | None, shot: int = 0, block: int = 0) -> Object:
        obj = bpy.data.objects.new(name, data)
        obj.parent, obj[_KIND], obj[_SHOT], obj[_BLOCK] = self.root, kind, shot, block
        self.root.users_collection[0].objects.link(obj)
        return obj

    def put(self, kind: Kind, data: bpy.types.ID, shot: int = 0, block: int = 0) -> Object:
        """Give that part new data, adding it if need be. It keeps its modifiers and its place."""
        name, obj = data.name, self.part(kind, shot, block)
        if not obj:
            return self.add(kind, name, data, shot, block)
        old, obj.data = obj.data, data
        if not old.users:
            name = old.name
            bpy.data.batch_remove([old])
            data.name = name
        return obj

    def _path(self, key: str) -> Path:
        """The artist may have made it relative to the file, which may be a library."""
        return Path(os.path.normpath(bpy.path.abspath(self.root[key], library=self.root.library)))


def own_from_job(obj: Object) -> Matrix:
    return Matrix([list(row) for row in obj[BAKED]]) if BAKED in obj else Matrix()


def shot_of(obj: Object) -> int:
    return place_of(obj)[0]


def place_of(obj: Object) -> tuple[int, int]:
    """Its shot and block."""
    return obj.get(_SHOT, 0), obj.get(_BLOCK, 0)
