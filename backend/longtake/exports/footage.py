"""The footage that a result was solved from, frame by frame, with the lens that took each."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from longtake.formats.cameras import CameraTrack, Lens
from longtake.geometry.lenses import lens_of
from longtake.geometry.model_files import read_model
from longtake.geometry.undistort import shared_pinhole
from longtake.job.errors import InputError
from longtake.job.task import OnProgress, counted
from longtake.video.frame import Frame
from longtake.video.inputs import Input
from longtake.video.sources import open_source

_THREADS = min(os.cpu_count() or 1, 16)  # each holds a few pictures
_MISTIMED = 0.25  # of a frame


class Footage:
    def __init__(self, path: Path, track: CameraTrack) -> None:
        if not path.exists():
            raise InputError(f"The footage is not at '{path}'; say where it is with --footage.")
        self._input, self._track = Input.at(path), track
        self._source = open_source(self._input)
        (width, height), solved = self._source.size, track.pinhole
        if (width, height) != (solved.width, solved.height):
            raise self._another(f"it is {width}x{height}, not {solved.width}x{solved.height}")
        if len(self._track.lenses) > 1 and not self._input.model:
            raise self._another("that was a COLMAP data set with several cameras")

    def lens_at(self, row: int) -> Lens:
        track = self._track
        if len(track.lenses) > 1:
            return self._supplied_lenses[row]
        if not np.ptp(track.intrinsics, axis=0).any():
            return track.lenses[0]
        focal, _, cx, cy = track.intrinsics[row].tolist()
        return replace(track.lenses[0], params=[focal / self._crop, cx, cy, *track.lenses[0].params[3:]])

    def for_each(self, is_wanted: np.ndarray, work: Callable[[int, np.ndarray], None], on_progress: OnProgress) -> None:
        """Call `work`, in threads, with the [F] wanted rows of the track and their pictures."""

        def convert_and_work(row: int, frame: Frame) -> None:
            work(row, frame.rgb(self._source.size))

        cv2.setNumThreads(1)
        running: deque[Future] = deque()
        with ThreadPoolExecutor(_THREADS) as pool:
            for frame in counted(self._frames(), self._track.start + len(is_wanted), on_progress):
                if (row := frame.index - self._track.start) >= 0 and is_wanted[row]:
                    running.append(pool.submit(convert_and_work, row, frame))
                if len(running) > _THREADS:
                    running.popleft().result()
            for each in running:
                each.result()

    def _frames(self) -> Iterator[Frame]:
        """From the source's first to the track's last. Only decoding counts them exactly."""
        track, end = self._track, self._track.start + len(self._track.times)
        for frame in islice(self._source.frames(), end):
            is_timed = frame.index >= track.start and not self._input.images
            if is_timed and abs(frame.time - track.times[frame.index - track.start]) > _MISTIMED / track.frame_rate:
                raise self._another(f"its frame {frame.index + 1} comes at another time")
            yield frame
        if frame.index + 1 < end:
            raise self._another(f"it has {frame.index + 1} frames, and the camera has {end}")

    @cached_property
    def _crop(self) -> float:
        """How much longer each frame's undistorted focal length is than its lens's."""
        return shared_pinhole(self._track.lenses).fx / self._track.lenses[0].params[0]

    @cached_property
    def _supplied_lenses(self) -> list[Lens]:
        """An image that the model lacks takes the first."""
        model, frame_of_image = read_model(self._input, self._source.size)
        solved = {frame: lens_of(model.image(image).camera) for image, frame in frame_of_image.items()}
        return [solved.get(frame, self._track.lenses[0]) for frame in range(len(self._input.images))]

    def _another(self, reason: str) -> InputError:
        return InputError(f"'{self._input.path}' is not the footage that was solved: {reason}.")
