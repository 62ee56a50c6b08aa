"""The largest footage that is taken on. Headers are checked against these before a picture is decoded."""

from pathlib import Path

from longtake.job.errors import InputError

MOST_FRAMES = 250_000  # their trails fill 2 GB
VIDEO_PIXELS = 8192 * 8192  # a decoder holds a few dozen frames
IMAGE_PIXELS = 16384 * 16384
_LONGEST_SIDE = 32766  # that OpenCV can warp


def check_size(path: Path, size: tuple[int, int], most_pixels: int) -> None:
    (width, height), what = size, f"'{path}' is {size[0]}x{size[1]}"
    if width * height > most_pixels:
        raise InputError(f"{what}, and the limit is {most_pixels // 10**6} megapixels; make a smaller copy.")
    if max(size) > _LONGEST_SIDE:
        raise InputError(f"{what}, and the limit is {_LONGEST_SIDE} pixels a side; make a smaller copy.")


def check_length(path: Path, frames: int) -> None:
    if frames > MOST_FRAMES:
        raise InputError(
            f"'{path}' has over {MOST_FRAMES:,} frames, the most that one job takes; "
            "choose a part with --first-frame and --last-frame."
        )
