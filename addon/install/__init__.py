"""The backend's own Python: finding it, and setting it up. `installer/` does the work, in a process of its own."""

from collections.abc import Callable

import bpy

from longtake.job.errors import LongtakeError
from longtake.job.events import Listener

from . import background
from .attempt import Attempt
from .box import draw
from .location import is_outdated, python
from .operators import CLASSES, Offer

__all__ = ["CLASSES", "cancel", "draw", "is_ready", "offer", "python", "require", "set_up"]


def is_ready() -> bool:
    return bool(python()) and not Attempt.under_way()


def offer(then: Callable[[], None]) -> None:
    """Ask before the first set-up, and call `then` once it has succeeded. An update needs no asking."""
    if attempt := Attempt.under_way() or (Attempt() if is_outdated() else None):
        background.watch(attempt, then)
    else:
        Offer.then = then
        bpy.ops.longtake.offer_set_up("INVOKE_DEFAULT")


def set_up(emit: Listener, repair: bool = False, loger: bool = False) -> None:
    """Blocks, and raises LongtakeError if it fails."""
    Attempt(repair, loger).wait(emit)


def require(emit: Listener) -> None:
    """For scripts, which cannot be asked: update a backend of another version, but never make the first."""
    if is_outdated():
        set_up(emit)
    if not python():
        raise LongtakeError(
            "Longtake has no backend yet. Set it up in the panel, with bpy.ops.longtake.set_up(), "
            "or with: blender -b --online-mode -c longtake --set-up"
        )


def cancel() -> None:
    """End a set-up that is under way, and forget it."""
    background.stop()
    if Attempt.latest:
        Attempt.latest.cancel()
    Attempt.latest = None
