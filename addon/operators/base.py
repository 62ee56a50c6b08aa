"""What the operators share: finding their take, and running errands."""

from collections.abc import Callable, Iterator
from functools import partial

import bpy
from bpy.types import Context

from longtake.job.console import Console

from .. import install
from ..take import IS_LIVE, Take
from ..tool import Tool
from ..work.desk import desk
from ..work.errand import Errand


class OnTake:
    """For the take that the panel shows."""

    needs_splats = needs_finish = False

    @classmethod
    def poll(cls, context: Context) -> bool:
        reason = next(cls.obstacles(context), "")
        cls.poll_message_set(reason)  # type: ignore[attr-defined]
        return not reason

    @classmethod
    def obstacles(cls, context: Context) -> Iterator[str]:
        if not (take := Take.of(context)):
            yield "This scene has no reconstruction"
        elif cls.needs_finish and take.root.get(IS_LIVE):
            yield "Its job has not finished"
        elif cls.needs_splats and not take.parts("splats", shot=take.shot):
            yield "There are no splats"

    @staticmethod
    def take(context: Context) -> Take:
        take = Take.of(context)
        assert take
        return take


class Errands(Tool):
    """Runs its `errands`: in the background after a click, and to their end in a script."""

    needs_backend = True

    def errands(self, context: Context) -> list[Errand]:
        raise NotImplementedError

    def act(self, context: Context) -> None:
        if not self.is_clicked:
            self._wait(self.errands(context))
        elif (errands := self.errands(context)) and self.needs_backend and not install.is_ready():
            install.offer(self._click_again())
        else:
            for errand in errands:
                desk.add(errand)

    def _wait(self, errands: list[Errand]) -> None:
        if self.needs_backend:
            install.require(Console())
        for errand in errands:
            errand.wait(Console())

    def _click_again(self) -> Callable[[], None]:
        """Afresh, since set-up may change the choice of geometry."""
        given = {name: value for name, value in self.as_keywords().items() if self.properties.is_property_set(name)}
        return partial(getattr(bpy.ops.longtake, self.bl_idname.partition("_OT_")[2]), "INVOKE_DEFAULT", **given)
