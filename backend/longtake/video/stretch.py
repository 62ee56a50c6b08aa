"""The part of a source that a job takes: a range of its frames, without those that are damaged."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from longtake.job.errors import InputError
from longtake.job.recipe import FramesRecipe
from longtake.video import limits
from longtake.video.frame import Frame
from longtake.video.inputs import Input
from longtake.video.keyframes import listed
from longtake.video.sources import open_source


class Stretch:
    """Its frames count from 0, and keep their times. Those before it are decoded too: only that counts them exactly."""

    def __init__(self, footage: Input, recipe: FramesRecipe) -> None:
        if footage.model and (recipe.start or recipe.stop):
            raise InputError(f"'{footage.path}' is a COLMAP data set, whose images cannot be limited to a range.")
        self.whole, self._path, self._start, self._stop = open_source(footage), footage.path, recipe.start, recipe.stop
        self.size, self.frame_rate, claimed = self.whole.size, self.whole.frame_rate, self.whole.expected_frames
        self.expected_frames = max(min(self._stop or claimed, claimed) - self._start, 0)
        self.warnings: list[str] = []  # complete once every frame has been read
        limits.check_length(self._path, self.expected_frames)

    def frames(self) -> Iterator[Frame]:
        """Damaged ones are black, so that nothing is solved or learnt from them. The last is a good one."""
        damaged, spans, time = list[Frame](), [], 0.0
        for frame in self._in_range():
            if frame.is_damaged:
                damaged.append(Frame.lost(frame.index, frame.time))
                continue
            if damaged:
                spans.append((damaged[0].time, frame.time))
            yield from (*damaged, frame)
            damaged, time = [], frame.time
        if damaged and not damaged[0].index:
            raise InputError(f"'{self._path}' is damaged in every frame; copy the original again.")
        if spans:
            self.warnings.append(f"The video is damaged ({listed(spans)}); the frames before and after that are used.")
        if damaged or self.whole.is_cut_short:
            self.warnings.append(f"The video is damaged after {time:.1f} s; the part before that is used.")

    def _in_range(self) -> Iterator[Frame]:
        count = 0
        for count, frame in enumerate(islice(self.whole.frames(), self._stop or None), 1):
            limits.check_length(self._path, count - self._start)
            if count > self._start:
                yield replace(frame, index=frame.index - self._start)
        if count <= self._start:
            raise InputError(f"There is no frame {self._start + 1}: '{self._path}' ends at {count}.")
