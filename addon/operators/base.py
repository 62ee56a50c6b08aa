"""What the operators share: failing with a sentence, and running errands."""

from collections.abc import Callable, Iterator
from functools import partial

import bpy
from bpy.types import Context

from longtake.job.console import Console
from longtake.job.errors import LongtakeError
from longtake.job.events import Failed

from .. import install
from ..take import IS_LIVE, Take
from ..work.desk import desk
from ..work.errand import Cancelled, Errand

Status = set[str]


class Tool(bpy.types.Operator):
    """Does its `act`, which may raise LongtakeError."""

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
        except Cancelled:
            return {"CANCELLED"}
        return {"FINISHED"}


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

    can_wait = False  # whether they may start later. Undo would have freed any data that they refer to
    needs_backend = True

    def errands(self, context: Context) -> list[Errand]:
        raise NotImplementedError

    @property
    def is_clicked(self) -> bool:
        return self.options.is_invoke and not bpy.app.background

    def act(self, context: Context) -> None:
        errands = self.errands(context)
        if not self.is_clicked:
            for errand in errands:
                errand.wait(Console())
        elif self.needs_backend and not install.is_ready():
            install.offer(partial(_hand_in, errands if self.can_wait else []))
        elif desk.errands and not self.can_wait:
            raise LongtakeError(f"Longtake is busy with {desk.errands[0].label}.")
        else:
            _hand_in(errands)


def _hand_in(errands: list[Errand]) -> None:
    for errand in errands:
        desk.add(errand)
