"""How large a step's buffers should be. Sorting pays for all their room, and outgrowing them costs a new recording."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from longtake.splats.steps.lesson import Lesson

_HEADROOM = 1.15
_SNUG = (0.7, 0.97)  # the shares of its room that the heaviest view may take
_FIRST_PROBES = 8  # views


@dataclass
class Room:
    """A load is [2] counts: of the Gaussians in view, and of their pairs with tiles."""

    sizes: tuple[int, int] = (1, 1)
    _loads: dict[int, np.ndarray] = field(default_factory=dict)  # the last of each frame
    _sights: dict[int, np.ndarray] = field(default_factory=dict)  # the pose and horizon that gave it

    def note(self, lesson: Lesson, sights: np.ndarray, loads: np.ndarray) -> None:
        for view, sight, load in zip(lesson.views, sights, loads, strict=True):
            self._sights[view.frame], self._loads[view.frame] = sight, load

    def is_snug(self) -> bool:
        return _SNUG[0] < (np.max(list(self._loads.values()), axis=0) / self.sizes).max() < _SNUG[1]

    def resize(self, sights: np.ndarray, measure: Callable[[np.ndarray], np.ndarray]) -> None:
        """`measure` gives the load of a sight. The heaviest views are measured, and the rest taken to follow them."""
        if self._loads:
            frames, loads = list(self._loads), np.array(list(self._loads.values()), float)
            heaviest = np.unique(loads.argmax(0))
            measured = np.array([measure(self._sights[frames[index]]) for index in heaviest])
            loads *= (measured.max(0) + 1) / (loads.max(0) + 1)
            loads[heaviest] = measured
            self._loads = dict(zip(frames, loads, strict=True))
        else:
            loads = np.array([measure(each) for each in sights[:_FIRST_PROBES]])
        in_view, pairs = (_HEADROOM * loads.max(0)).astype(int).tolist()
        self.sizes = in_view + 1, pairs + 1
