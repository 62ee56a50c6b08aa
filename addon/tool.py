"""An operator that fails with a sentence."""

from collections.abc import Callable
from functools import partial

import bpy
from bpy.types import Context

from longtake.job.errors import LongtakeError
from longtake.job.events import Failed

Status = set[str]


class Tool(bpy.types.Operator):
    """Does its `act`, which may raise LongtakeError."""

    @property
    def is_clicked(self) -> bool:
        """Rather than called by a script."""
        return self.options.is_invoke and not bpy.app.background

    def execute(self, context: Context) -> Status:
        return self.attempt(partial(self.act, context))

    def act(self, context: Context) -> None:
        raise NotImplementedError

    def attempt(self, act: Callable[[], None]) -> Status:
        try:
            act()
        except (LongtakeError, OSError) as error:
            self.report({"ERROR"}, Failed.of(error).message)
            return {"CANCELLED"}
        return {"FINISHED"}
