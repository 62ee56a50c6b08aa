from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from longtake.job.errors import InputError
from longtake.video.images import write_image
from longtake.video.inputs import Input
from longtake.video.motion import measure
from longtake.video.selection import select_keyframes
from longtake.video.sources import open_source

TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 256, (30, 120, 3), np.uint8), (960, 240))


def crop(x, y=0):
    return TEXTURE[40 + y : 184 + y, x : x + 256]


def encode(path, images, milliseconds=None, rotation=0, matrix=1, color_range=1, **container_options):
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream("libx264", 25, options={"crf": "10", "g": "10"})
        codec = stream.codec_context
        codec.height, codec.width = images[0].shape[:2]
        codec.time_base, codec.colorspace, codec.color_range = Fraction(1, 1000), matrix, color_range
        stream.set_display_rotation(rotation)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            frame = frame.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range=color_range)
            frame.pts, frame.time_base = milliseconds[index] if milliseconds else 40 * index, codec.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def source_of(path):
    return open_source(Input.at(path))


def keyframes_of(path, spacing=0.1):
    source = source_of(path)
    return [frame.index for frame in select_keyframes(measure(source.frames(), source.size), spacing)]


@pytest.mark.parametrize("turns", range(4))
def test_frames_come_out_upright(tmp_path, turns):
    source = source_of(encode(tmp_path / "turned.mp4", [np.rot90(crop(0), -turns)] * 2, rotation=90 * turns))
    frame = next(source.frames())

    assert source.size == (256, 144)
    assert np.abs(frame.rgb(source.size) - crop(0).astype(int)).mean() < 8
    assert frame.grey((128, 72)).shape == (72, 128)


@pytest.mark.parametrize("matrix", [1, 5], ids=["bt709", "bt601"])
@pytest.mark.parametrize("color_range", [1, 2], ids=["limited", "full"])
def test_colours_follow_the_file_s_tags(tmp_path, matrix, color_range):
    image = np.full((64, 64, 3), (220, 40, 15), np.uint8)
    source = source_of(encode(tmp_path / "red.mp4", [image] * 2, matrix=matrix, color_range=color_range))
    assert np.abs(next(source.frames()).rgb(source.size) - image.astype(int)).max() <= 3


def test_times_are_the_file_s_own_and_start_at_zero(tmp_path):
    source = source_of(encode(tmp_path / "uneven.mkv", [crop(0)] * 5, milliseconds=[500, 533, 566, 800, 810]))
    assert [frame.time for frame in source.frames()] == pytest.approx([0, 0.033, 0.066, 0.3, 0.31])


def test_the_sharpest_frame_of_each_stretch_is_kept(tmp_path):
    images = [crop(4 * i) if i % 5 == 0 else cv2.blur(crop(4 * i), (9, 1)) for i in range(61)]
    kept = keyframes_of(encode(tmp_path / "pan.mp4", images))
    assert kept == list(range(0, 61, 5))


def test_keyframes_follow_motion_rather_than_time(tmp_path):
    positions = [*range(0, 200, 2), *range(200, 400, 8)]
    kept = np.array(keyframes_of(encode(tmp_path / "faster.mp4", [crop(x) for x in positions])))

    gaps = np.diff(np.array(positions)[kept])[:-1] / 256
    assert gaps.min() > 0.05
    assert gaps.max() < 0.15


def test_shaking_on_the_spot_adds_no_keyframes(tmp_path):
    images = [crop(10 + 3 * (i % 2), 2 * (i % 3)) for i in range(90)]
    assert len(keyframes_of(encode(tmp_path / "shaky.mp4", images))) <= 2


def test_a_video_cut_short_keeps_its_good_part_and_says_so(tmp_path):
    path = encode(tmp_path / "cut.mp4", [crop(4 * i) for i in range(60)], movflags="faststart")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    source = source_of(path)

    assert 20 < len(list(source.frames())) < 50
    assert "damaged" in source.warnings[0]


def test_image_folders_are_read_in_natural_order_without_stray_files(tmp_path):
    for number, name in ((2, "Shot2.PNG"), (10, "shot10.jpg"), (1, "shot1.png")):
        write_image(tmp_path / name, np.full((8, 8, 3), 20 * number, np.uint8))
    for stray in ("Thumbs.db", "._shot1.png", "notes.txt"):
        (tmp_path / stray).write_text("not a picture")

    assert [frame.rgb((8, 8))[0, 0, 0] for frame in source_of(tmp_path).frames()] == [20, 40, 200]


def test_images_of_another_size_are_named(tmp_path):
    write_image(tmp_path / "a.png", crop(0))
    write_image(tmp_path / "b.png", np.rot90(crop(0)))
    with pytest.raises(InputError, match=r"b\.png' is 144x256"):
        list(source_of(tmp_path).frames())
