"""Footage as cameras write it, made with PyAV, and the quickest ways to read it back."""

import struct
from contextlib import contextmanager
from fractions import Fraction

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation

from longtake.job.folder import Job
from longtake.job.recipe import FramesRecipe, recipe_for
from longtake.job.settings import Settings
from longtake.job.task import Task
from longtake.video import stage
from longtake.video.inputs import Input
from longtake.video.sources import open_source
from longtake.video.stretch import Stretch

TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 256, (30, 120, 3), np.uint8), (960, 240))
MILLISECOND = Fraction(1, 1000)
CODECS = {
    "h264": ("libx264", {"crf": "10", "preset": "veryfast"}),
    "hevc": ("libx265", {"crf": "6", "preset": "ultrafast", "x265-params": "log-level=none"}),
    "av1": ("libsvtav1", {"crf": "4", "preset": "10"}),
    "vp9": ("libvpx-vp9", {"crf": "4", "b": "0", "deadline": "realtime", "cpu-used": "8"}),
    "prores": ("prores", {}),
}


def crop(x, y=0):
    return TEXTURE[40 + y : 184 + y, x : x + 256]


def pan(frames):
    return [crop(4 * frame) for frame in range(frames)]


def add_track(container, images, codec="h264", options=None, **settings):
    """`settings` are the codec context's."""
    encoder, usual = CODECS[codec]
    stream = container.add_stream(encoder, 25, options={"g": "10", **usual, **(options or {})})
    height, width = images[0].shape[:2]
    usual = {"width": width, "height": height, "time_base": MILLISECOND, "colorspace": 1, "color_range": 1}
    for name, value in (usual | settings).items():
        setattr(stream.codec_context, name, value)
    return stream


def fill_track(container, stream, images, milliseconds=None):
    """`images` are RGB as it is to be coded, in bytes or from 0 to 1."""
    codec, exactly = stream.codec_context, Interpolation.BICUBIC | Interpolation.ACCURATE_RND
    tags = {"dst_colorspace": codec.colorspace, "dst_color_range": codec.color_range}
    for index, image in enumerate(images):
        pixels = np.ascontiguousarray(image) if image.dtype == np.uint8 else np.uint16(np.round(image * (255 << 8)))
        frame = av.VideoFrame.from_ndarray(pixels, format="rgb24" if image.dtype == np.uint8 else "rgb48le")
        frame = frame.reformat(format=codec.pix_fmt, interpolation=exactly, **tags)
        frame.pts, frame.time_base = milliseconds[index] if milliseconds else 40 * index, MILLISECOND
        container.mux(stream.encode(frame))
    container.mux(stream.encode())


@contextmanager
def with_sound(path, seconds):
    """A container whose first track is silence. That is written last, as every track must be there to begin with."""
    with av.open(path, "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        yield container
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds), np.float32), "fltp", "mono")
        frame.sample_rate, frame.pts = 8000, 0
        container.mux([*stream.encode(frame), *stream.encode()])


def encode(path, images, milliseconds=None, display=None, muxing=None, **track):
    with av.open(path, "w", container_options=muxing) as container:
        stream = add_track(container, images, **track)
        if display:
            stream.set_display_rotation(*display)
        fill_track(container, stream, images, milliseconds)
    return path


def add_box(path, parents, name, content):
    """At the end of the last of the `parents`, in an MP4 file whose index comes after its pictures."""
    data, box = bytearray(path.read_bytes()), struct.pack(">I4s", 8 + len(content), name) + content
    start = data.rindex(b"moov")
    for parent in parents:
        start = data.index(parent, start - 4) - 4
        (size,) = struct.unpack_from(">I", data, start)
        struct.pack_into(">I", data, start, size + len(box))
        start += 8
    data[start - 8 + size : start - 8 + size] = box
    path.write_bytes(data)
    return path


def source_of(path):
    return open_source(Input.at(path))


def pictures_of(path):
    source = source_of(path)
    return np.array([frame.rgb(source.size) for frame in source.frames()])


def stretch_of(path, **limits):
    return Stretch(Input.at(path), FramesRecipe(0, 1, **limits))


def frames_stage(path, **settings):
    """Run it in this process. Returns its folder and its warnings."""
    events, recipe = [], recipe_for(Settings(preset="draft", **settings))
    task = Task("frames", path, Job(path.with_name(f"{path.name} job")), recipe, "cpu", events.append)
    task.output.mkdir(parents=True)
    stage.run(task)
    return task.output, [event.message for event in events if hasattr(event, "message")]


def error(pictures, truth):
    """Levels, on average."""
    return np.abs(np.asarray(pictures, float) - truth).mean()
