"""Opening a video file, and refusing one whose headers show that it cannot work."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from longtake.job.errors import InputError
from longtake.video import limits, panorama

_BUFFER = 2**18  # bytes; each read takes the interpreter's lock
_LIMITED = {"max_pixels": str(limits.VIDEO_PIXELS)}  # for a stream that outgrows its header
_WITHOUT_BASE_LAYER = b"\x05"  # Dolby Vision's profile 5, which only its own decoders can show


@contextmanager
def opened(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """FFmpeg is handed the open file and no protocol, so a playlist in disguise can open no address or other file."""
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        try:
            container = av.open(file, "r", None, _LIMITED, {"protocol_whitelist": "none"}, _BUFFER)
        except av.FFmpegError:
            raise unplayable(path) from None
        yield stack.enter_context(container), _picture_track(path, container)


def unplayable(path: Path) -> InputError:
    with path.open("rb") as file:
        is_mp4 = file.read(8)[4:] == b"ftyp"
    if is_mp4:  # cameras write its index last
        return InputError(f"'{path}' is cut short or damaged, and none of it can be played; copy the original again.")
    return InputError(f"'{path}' is not a video, or is too damaged to play; choose the file that the camera wrote.")


def _picture_track(path: Path, container: InputContainer) -> av.VideoStream:
    tracks = [each for each in container.streams.video if not each.disposition & Disposition.attached_pic]
    if not tracks:
        raise InputError(f"'{path}' has no video track; choose a file with pictures in it.")
    best = container.streams.best("video")  # which may be a still, if that is marked as the default
    stream = max(tracks, key=lambda each: (each.frames != 1, each is best))
    if container.format.name == "tty":  # FFmpeg offers to animate text files
        raise InputError(f"'{path}' is a text file, not a video; choose the file that the camera wrote.")
    codec = stream.codec_context
    if codec is None or codec.coded_side_data.get("dovi_conf", b"")[2:3] == _WITHOUT_BASE_LAYER:
        raise InputError(f"'{path}' is in a codec that cannot be read; convert it to H.264, HEVC or ProRes.")
    limits.check_size(path, (codec.width, codec.height), limits.VIDEO_PIXELS)
    panorama.check_tags(path, codec.coded_side_data.get("spherical"))
    codec.options, codec.thread_type = dict(_LIMITED), "AUTO"
    return stream
