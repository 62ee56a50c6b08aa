"""Videos and image folders as one thing: a stream of upright frames with their times."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Protocol

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from longtake.job.errors import InputError
from longtake.video.images import Size, read_image, resized, size_of
from longtake.video.inputs import Input

_IMAGE_RATE = 24.0  # frames a second for images, which have no times of their own
_HDR_TRANSFERS = {16: "PQ", 18: "HLG"}  # by their code in ITU-T H.273


@dataclass(frozen=True)
class Frame:
    """Converts its pixels only on request, since most frames are only ever needed as thumbnails."""

    index: int
    time: float  # seconds from the first frame
    rgb: Callable[[Size], np.ndarray]  # [H, W, 3] uint8
    grey: Callable[[Size], np.ndarray]  # [H, W] uint8


class Source(Protocol):
    size: Size  # as displayed: upright, with square pixels
    frame_rate: float  # as the file claims
    expected_frames: int  # for progress only: headers can be wrong
    warnings: list[str]  # complete once every frame has been read

    def frames(self) -> Iterator[Frame]: ...

    def skip_roughly(self, frames: int) -> None:
        """Have `frames()` begin near there, quickly. Its indices and times then count from that place."""


def open_source(footage: Input) -> Source:
    """Decodes the first frames, so that a file which is no video fails here."""
    return ImageSequence(footage) if footage.images else Video(footage)


class Video:
    def __init__(self, footage: Input) -> None:
        self.warnings: list[str] = []
        path = footage.path
        try:
            # A playlist in disguise must not make the decoder open anything but files.
            self._container = av.open(f"file:{path.resolve()}", options={"protocol_whitelist": "file"})
            stream = self._container.streams.best("video")
            if not isinstance(stream, av.VideoStream):
                raise InputError(f"'{path}' has no video track.")
            if self._container.format.name == "tty":  # FFmpeg offers to animate text files
                raise InputError(f"'{path}' is a text file, not a video.")
            stream.codec_context.thread_type = "AUTO"
            decoded = self._container.decode(stream)
            opening = [next(decoded), *islice(decoded, 1)]
        except (av.FFmpegError, StopIteration):
            raise InputError(f"'{path}' is not a video, or is too damaged to play.") from None
        if len(opening) == 1:
            raise InputError(f"'{path}' is a single picture, not a video; for stills, choose their folder.")
        self._stream = stream
        self._decoded: Iterator[av.VideoFrame] = chain(opening, decoded)
        first = opening[0]
        self._turns = round(first.rotation / 90) % 4  # anticlockwise
        self.size = self._turned((round(first.width * (stream.sample_aspect_ratio or 1)), first.height))
        self.frame_rate = float(stream.guessed_rate or _IMAGE_RATE)
        self._seconds = float((stream.duration or 0) * (stream.time_base or 0))  # as the header claims, if it does
        seconds = self._seconds or (self._container.duration or 0) / av.time_base
        self.expected_frames = stream.frames or round(seconds * self.frame_rate)
        self._reformatters = {"rgb24": VideoReformatter(), "gray": VideoReformatter()}
        if transfer := _HDR_TRANSFERS.get(first.color_trc):
            self.warnings.append(f"The video is HDR ({transfer}) and is not tone-mapped, so colours look flat.")

    def frames(self) -> Iterator[Frame]:
        start, time = None, -1 / self.frame_rate
        try:
            with self._container:
                for index, frame in enumerate(self._decoded):
                    start = (frame.time or 0.0) if start is None else start
                    stamped = time if frame.time is None else frame.time - start
                    time = stamped if stamped > time else time + 1 / self.frame_rate
                    pixels = partial(self._pixels, frame)
                    yield Frame(index, time, partial(pixels, "rgb24"), partial(pixels, "gray"))
            is_whole = time + max(0.5, 3 / self.frame_rate) >= self._seconds  # a file cut short just ends
        except av.FFmpegError:
            is_whole = False
        if not is_whole:
            self.warnings.append(f"The video is damaged after {time:.1f} s; the part before that is used.")

    def skip_roughly(self, frames: int) -> None:
        self._container.seek((self._container.start_time or 0) + round(frames / self.frame_rate * av.time_base))
        self._decoded = self._container.decode(self._stream)

    def _turned(self, size: Size) -> Size:
        return (size[1], size[0]) if self._turns % 2 else size

    def _pixels(self, frame: av.VideoFrame, layout: str, size: Size) -> np.ndarray:
        reformat = self._reformatters[layout].reformat
        if layout == "gray":
            pixels = reformat(frame, *self._turned(size), layout, interpolation="AREA").to_ndarray()
        else:
            pixels = resized(reformat(frame, format=layout).to_ndarray(), self._turned(size))
        return np.ascontiguousarray(np.rot90(pixels, self._turns))


class ImageSequence:
    frame_rate = _IMAGE_RATE

    def __init__(self, footage: Input) -> None:
        self.warnings: list[str] = []
        self._paths = footage.images
        self._read = partial(read_image, exif_rotation=footage.model is None)  # COLMAP solves stored pixels
        self.size = size_of(self._read(self._paths[0]))
        self.expected_frames = len(self._paths)

    def frames(self) -> Iterator[Frame]:
        for index, path in enumerate(self._paths):
            image = self._read(path)
            if (size := size_of(image)) != self.size:
                raise InputError(
                    f"'{path}' is {size[0]}x{size[1]} but '{self._paths[0].name}' is "
                    f"{self.size[0]}x{self.size[1]}; all images must have one size and orientation."
                )
            yield Frame(index, index / self.frame_rate, partial(resized, image), partial(_grey, image))

    def skip_roughly(self, frames: int) -> None:
        self._paths = self._paths[frames:]


def _grey(image: np.ndarray, size: Size) -> np.ndarray:
    return resized(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size)
