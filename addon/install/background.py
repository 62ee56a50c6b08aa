"""Looking in on a set-up while the artist works.

Timers do it, since a modal operator would end with the Preferences window, or when another file is loaded.
"""

from collections.abc import Callable

import bpy

from longtake.job.console import Console

from ..ui.text import redraw_panels
from .attempt import Attempt

_INTERVAL = 0.25  # seconds
_NEWS = 20.0  # for which the sidebar shows the self-test's result
_timers: list[Callable[[], float | None]] = []


def watch(attempt: Attempt, then: Callable[[], None] | None = None) -> None:
    """Loading another file drops `then`, which was meant for this one. Without a window, this blocks."""
    if bpy.app.background:
        attempt.wait(Console())
        if then:
            then()
        return

    def look_in() -> float | None:
        was_running = attempt.is_running
        if attempt.poll() or not attempt.is_running:
            attempt.is_news = was_running and attempt.has_succeeded
            redraw_panels()
        return _INTERVAL if attempt.is_running else _NEWS if attempt.is_news else None

    def go_on() -> float | None:
        if then and attempt.has_succeeded:
            with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
                then()
        return _INTERVAL if attempt.is_running else None

    stop()
    _timers.extend((look_in, go_on))
    bpy.app.timers.register(look_in, persistent=True)
    bpy.app.timers.register(go_on)


def stop() -> None:
    for timer in filter(bpy.app.timers.is_registered, _timers):
        bpy.app.timers.unregister(timer)
    _timers.clear()
