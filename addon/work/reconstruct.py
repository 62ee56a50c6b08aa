"""From a video to a take, which in the background is shown as it comes into being."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import bpy

from longtake.formats.splats import Splats
from longtake.job import events
from longtake.job.errors import InputError
from longtake.job.folder import CAMERAS, Job
from longtake.job.recipe import recipe_for
from longtake.job.result import Result
from longtake.job.settings import Settings

from ..backend import Run
from ..scene import building, viewport
from ..take import IS_LIVE, Take
from . import unfinished
from .errand import Errand, Steps, follow, is_free, when_free

_SHARE = 0.03  # of Blender's time that previews may take


@dataclass
class Reconstruction:
    video: Path
    job: Job
    settings: Settings
    into: int | None  # the session_uid of the scene to use, instead of a new one
    is_live: bool
    replaces: int | None  # that of the scene which the window may leave for the new one

    def __post_init__(self) -> None:
        self._take_id, self._is_solved, self._next_preview = 0, False, 0.0
        self._previews: dict[tuple[int, int], events.Preview] = {}  # the latest of each block, until it is shown

    def errand(self) -> Errand:
        return Errand(self.video.name, self._steps, self.job.root)

    def _steps(self, emit: events.Listener) -> Steps:
        def hear(event: events.Event) -> None:
            emit(event)
            if self.is_live:
                self._hear(event)

        run = Run.reconstruct([self.video], self.job.root, self.settings, *["--preview"] * self.is_live)
        for step in follow(run, hear):
            self._show_progress()
            yield step
        if self.is_live:
            unfinished.mark(self.job.root, run.stopping)
        if not (self.job.root / CAMERAS).exists():
            emit(events.Notice(f"Stopped after {self.settings.until}; there is nothing to show before refine."))
            return
        take = yield from when_free(self._take_id, emit)
        result = Result.read(self.job)
        take = self._show_solve(take, result)
        building.show_splats(take, result)
        take.root.pop(IS_LIVE, None)

    def _hear(self, event: events.Event) -> None:
        match event:
            case events.JobStarted():
                unfinished.mark(self.job.root, True)
            case events.StageStarted("seed" | "train"):
                self._is_solved = True
            case events.Preview(shot=shot, block=block):
                self._previews[shot, block] = event

    def _show_progress(self) -> None:
        is_new = self._is_solved and not self._take_id
        if not (is_new or self._previews) or (began := time.monotonic()) < self._next_preview:
            return
        take = self._left_unfinished() if is_new else Take.with_id(self._take_id)
        if not is_free(take):
            return
        if is_new:
            result, blend = Result.read(self.job), recipe_for(self.settings).train.blend
            take = self._show_solve(take, replace(result, report=result.report | {"blend": blend}))
            take.root[IS_LIVE], self._take_id = True, take.root.session_uid
            bpy.ops.ed.undo_push(message=self.video.name)
        elif take:
            self._show_preview(take, self._previews.pop(next(iter(self._previews))))
            self._next_preview = began + (time.monotonic() - began) / _SHARE

    def _left_unfinished(self) -> Take | None:
        roots = (obj for obj in bpy.data.objects if obj.get(IS_LIVE) and obj.users_scene)
        return next((take for take in map(Take, roots) if take.job == self.job.root), None)

    def _show_solve(self, take: Take | None, result: Result) -> Take:
        if take:
            building.show_solve(take, result)
            return take
        into = next((scene for scene in bpy.data.scenes if scene.session_uid == self.into), None)
        is_shown = bpy.context.scene.session_uid == self.replaces and bpy.context.mode == "OBJECT"
        return building.new_take(self.job, result, bpy.context.window if is_shown else None, into)

    def _show_preview(self, take: Take, preview: events.Preview) -> None:
        with suppress(InputError):  # a later one has taken its place
            building.show_block(take, Splats.read(Path(preview.path)), preview.blend, preview.shot, preview.block)
            viewport.lighten(take.parts("splats", shot=preview.shot))
            bpy.context.view_layer.update()  # so that it counts towards the share
