"""The frames stage beside bare decoding, on a clip enlarged to what phones and camcorders write."""

import argparse
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.common import row
from demo.walk import CLIP
from longtake.job.folder import Job
from longtake.job.recipe import PRESETS
from longtake.job.task import Task
from longtake.video import stage

FRAMES, ROUNDS, GRAIN = 120, 3, 3.0


@dataclass(frozen=True)
class Camera:
    encoder: str
    size: tuple[int, int]
    layout: str
    rate: int  # frames a second
    megabits: int
    tags: tuple[int, int, int]  # matrix, primaries and transfer
    options: dict[str, str] = field(default_factory=dict)


X264, X265 = {"preset": "superfast"}, {"preset": "ultrafast", "x265-params": "log-level=none"}
CAMERAS = {
    "4K H.264": Camera("libx264", (3840, 2160), "yuv420p", 30, 48, (1, 1, 1), X264),
    "4K H.264 at 60": Camera("libx264", (3840, 2160), "yuv420p", 60, 72, (1, 1, 1), X264),
    "4K HEVC, 10-bit HLG": Camera("libx265", (3840, 2160), "yuv420p10le", 30, 30, (9, 9, 18), X265),
    "1080i H.264": Camera("libx264", (1920, 1080), "yuv420p", 30, 24, (1, 1, 1), X264 | {"flags": "+ildct"}),
}


def film(clip: Path, camera: Camera, path: Path) -> None:
    """With a sensor's grain, on which the encoder spends its bits."""
    generator = np.random.default_rng(0)
    with av.open(clip) as source, av.open(path, "w") as container:
        stream = container.add_stream(camera.encoder, camera.rate, options=camera.options)
        codec, given = stream.codec_context, source.streams.video[0].codec_context
        width, height = camera.size if given.width > given.height else camera.size[::-1]
        codec.width, codec.height, codec.pix_fmt, codec.bit_rate = width, height, camera.layout, camera.megabits * 10**6
        codec.thread_type, (codec.colorspace, codec.color_primaries, codec.color_trc) = "AUTO", camera.tags
        grain = generator.normal(0, GRAIN, (height + 128, width + 128, 1)).repeat(3, 2).astype(np.int8)
        for frame in islice(source.decode(video=0), FRAMES):
            y, x = generator.integers(0, 128, 2)
            image = frame.to_ndarray(width=width, height=height, format="rgb24", interpolation="BICUBIC")
            image = cv2.add(image, grain[y : y + height, x : x + width], dtype=cv2.CV_8U)
            filmed = av.VideoFrame.from_ndarray(image, "rgb24")
            container.mux(stream.encode(filmed.reformat(format=camera.layout, dst_colorspace=camera.tags[0])))
        container.mux(stream.encode())


def decode(path: Path) -> int:
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        return sum(1 for _ in container.decode(video=0))


def choose(path: Path, job: Job, preset: str) -> int:
    task = Task("frames", path, job, PRESETS[preset], "cpu", lambda event: None)
    shutil.rmtree(job.root, ignore_errors=True)
    task.output.mkdir(parents=True)
    return stage.run(task)["keyframes"]


def timed(work: Callable[[], int]) -> tuple[float, float, int]:
    """Seconds on the clock and on the cores, and what it counted."""
    wall, cpu, count = time.perf_counter(), time.process_time(), work()
    return time.perf_counter() - wall, time.process_time() - cpu, count


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--clip", type=Path, default=CLIP, help="what the cameras film")
parser.add_argument("--preset", choices=PRESETS, default="standard")
parser.add_argument("--work", type=Path, default=Path("out/keyframes"), help="keeps the videos for the next run")
options = parser.parse_args()

row("Video", "Keyframes / frames", "Decoding", "Stage", "Ratio", "Decoding, CPU", "Stage, CPU", "Ratio")
for name, camera in CAMERAS.items():
    video = options.work / f"{options.clip.parent.name} {options.clip.stem} {name}.mp4"
    if not video.exists():
        options.work.mkdir(parents=True, exist_ok=True)
        film(options.clip, camera, video)
    sides = partial(decode, video), partial(choose, video, Job(options.work / "job"), options.preset)
    bare, whole = np.median([[timed(side) for side in sides] for _ in range(ROUNDS)], axis=0)
    times = (f"{bare[kind]:.2f} s | {whole[kind]:.2f} s | {whole[kind] / bare[kind]:.2f}" for kind in (0, 1))
    row(name, f"{whole[2]:.0f} / {bare[2]:.0f}", *times)
