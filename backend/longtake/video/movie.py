"""A video file as a source of frames."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np

from longtake.job.errors import InputError
from longtake.video import limits
from longtake.video.color import srgb
from longtake.video.container import opened, unplayable
from longtake.video.decoding import Decoder, Picture
from longtake.video.frame import USUAL_RATE, Frame
from longtake.video.images import Orientation, Size

_AFTERMATH = 1.0  # seconds after damage in which a gap in the times is taken for lost frames
_LONGEST_LOSS = 600.0  # seconds; a longer gap is a damaged stamp


class Movie:
    focal, is_cut_short = 0.0, False

    def __init__(self, path: Path) -> None:
        with ExitStack() as stack:
            container, stream = stack.enter_context(opened(path))
            self._container, self._decoder = container, Decoder(container, stream)
            opening = list(islice(pictures := iter(self._decoder), 2))
            if not opening or (len(opening) == 1 and self._decoder.is_cut_short):
                raise unplayable(path)
            if len(opening) == 1:
                raise InputError(f"'{path}' is a single picture, not a video; for stills, choose their folder.")
            self._pictures: Iterable[Picture] = chain(opening, pictures)
            first, self._orientation = opening[0].frame, _orientation_of(opening[0].frame)
            self.stored_size = self._orientation.size((first.width, first.height))
            self.size = self._orientation.size((round(first.width * (stream.sample_aspect_ratio or 1)), first.height))
            limits.check_size(path, self.size, limits.VIDEO_PIXELS)
            self.frame_rate = float(stream.guessed_rate or USUAL_RATE)
            self._mean_rate = float(stream.average_rate or self.frame_rate)
            claimed = stream.frames or round((container.duration or 0) / av.time_base * self._mean_rate)
            self.expected_frames = claimed if claimed <= limits.MOST_FRAMES else _counted(path)
            self._open_file = stack.pop_all()

    def frames(self) -> Iterator[Frame]:
        with self._open_file:
            for index, (time, picture) in enumerate(self._timed(self._pictures)):
                if picture:
                    rgb, grey = partial(self._rgb, picture.frame), partial(self._grey, picture.frame)
                    yield Frame(index, time, rgb, grey, is_damaged=picture.is_damaged)
                else:
                    yield Frame.lost(index, time)
        self.is_cut_short = self._decoder.is_cut_short

    def skip_roughly(self, frames: int) -> None:
        if frames:
            self._container.seek((self._container.start_time or 0) + round(frames / self._mean_rate * av.time_base))
            self._pictures = self._decoder

    def _timed(self, pictures: Iterable[Picture]) -> Iterator[tuple[float, Picture | None]]:
        """Times ascend from 0. None stands in for each frame that damage has lost, so later ones keep their numbers."""
        start, time, damaged_at = None, 0.0, -np.inf
        for picture in pictures:
            stamp = picture.frame.time
            damaged_at = time if picture.is_damaged or picture.follows_loss else damaged_at
            if start is None:
                start = stamp or 0.0
                yield time, picture
                continue
            step = 1 / self.frame_rate if stamp is None else stamp - start - time
            if time - damaged_at < _AFTERMATH and -_AFTERMATH < step < _LONGEST_LOSS:
                if step <= 0:  # out of its turn, and already given up
                    continue
                steps = round(step * self._mean_rate)
                yield from ((time + step * lost / steps, None) for lost in range(1, steps))
            time += step if step > 0 else 1 / self.frame_rate
            yield time, picture

    def _rgb(self, frame: av.VideoFrame, size: Size) -> np.ndarray:
        return self._orientation.upright(srgb(frame, self._orientation.size(size)))

    def _grey(self, frame: av.VideoFrame, size: Size) -> np.ndarray:
        small = frame.reformat(*self._orientation.size(size), "gray", interpolation="AREA", threads=1)
        return self._orientation.upright(small.to_ndarray())


def _counted(path: Path) -> int:
    """The frames, without decoding them: a video is not refused on its header's word."""
    with opened(path) as (container, stream):
        return sum(packet.size > 0 for packet in container.demux(stream))


def _orientation_of(frame: av.VideoFrame) -> Orientation:
    """From the display matrix itself: PyAV's `rotation` takes a mirror for half a turn."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return Orientation()
    (a, b, _), (c, d, _), _ = np.frombuffer(matrix, np.int32).reshape(3, 3).tolist()
    return Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)
