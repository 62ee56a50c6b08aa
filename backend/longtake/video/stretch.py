"""A range of a source's frames, as a source of its own."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from longtake.job.errors import InputError
from longtake.job.recipe import FramesRecipe
from longtake.video.inputs import Input
from longtake.video.sources import Frame, open_source


class Stretch:
    """Its frames count from 0, and keep their times. Those before it are decoded too: only that counts them exactly."""

    def __init__(self, footage: Input, recipe: FramesRecipe) -> None:
        if footage.model and (recipe.start or recipe.stop):
            raise InputError(f"'{footage.path}' is a COLMAP data set, whose images cannot be limited to a range.")
        self.whole, self._path, self._start, self._stop = open_source(footage), footage.path, recipe.start, recipe.stop
        self.size, self.frame_rate, self.warnings = self.whole.size, self.whole.frame_rate, self.whole.warnings
        claimed = self.whole.expected_frames
        self.expected_frames = max(min(self._stop or claimed, claimed) - self._start, 0)

    def frames(self) -> Iterator[Frame]:
        for frame in islice(self.whole.frames(), self._stop or None):
            if frame.index >= self._start:
                yield replace(frame, index=frame.index - self._start)
        if frame.index < self._start:
            raise InputError(f"There is no frame {self._start + 1}: '{self._path}' ends at {frame.index + 1}.")
