"""Every kind of video that a phone or camera writes gives the pictures that went into it."""

import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from av.codec.context import Flags

from filming import (
    add_box,
    add_track,
    crop,
    encode,
    error,
    fill_track,
    frames_stage,
    pan,
    pictures_of,
    source_of,
    stretch_of,
    with_sound,
)
from longtake.video.images import write_image
from longtake.video.masks import read_mask

SMOOTH = [cv2.GaussianBlur(each, (0, 0), 3) for each in pan(4)]
PQ, HLG, BT2020, P3 = 16, 18, 9, 12
FROM_SRGB = {  # as ITU-R BT.2087 and SMPTE RP 177 give them
    BT2020: np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]),
    P3: np.array([[0.8225, 0.1775, 0.0], [0.0332, 0.9668, 0.0], [0.0171, 0.0724, 0.9105]]),
}


def chart(colors):
    return np.array([colors]).repeat(64, 0).repeat(32, 1)


def patches(path):
    return pictures_of(path)[0, 32, 16::32].astype(int)


def light_of(levels):
    signal = np.divide(levels, 255)
    return np.where(signal < 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def signal_of(light):
    return np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def hdr_video(path, nits, transfer):
    """Of [N, 3] light in sRGB's primaries, coded by BT.2100."""
    light = np.asarray(nits) @ FROM_SRGB[BT2020].T
    if transfer == PQ:
        power = (light / 10_000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        scene = light / 1000 * (light @ (0.2627, 0.6780, 0.0593) / 1000)[:, None] ** (-0.2 / 1.2)
        logarithm = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
        signal = np.where(scene < 1 / 12, np.sqrt(3 * scene), logarithm)
    tags = {"colorspace": BT2020, "color_primaries": BT2020, "color_trc": transfer}
    return encode(path, [chart(signal.clip(0, 1))] * 2, codec="hevc", pix_fmt="yuv420p10le", **tags)


@pytest.mark.parametrize(
    ("name", "codec", "layout"),
    [
        ("a.mp4", "h264", "yuv420p"),
        ("a.MOV", "h264", "yuv422p10le"),
        ("a.MTS", "h264", "yuv420p"),
        ("a.mov", "hevc", "yuv420p10le"),
        ("a.mkv", "hevc", "yuv420p"),
        ("a.mp4", "av1", "yuv420p10le"),
        ("a.webm", "av1", "yuv420p"),
        ("a.webm", "vp9", "yuv420p"),
        ("a.mkv", "vp9", "yuv444p"),
        ("a.mov", "prores", "yuv422p10le"),
    ],
)
def test_containers_codecs_and_depths_agree(tmp_path, name, codec, layout):
    stretch = stretch_of(encode(tmp_path / name, SMOOTH, codec=codec, pix_fmt=layout))
    frames = list(stretch.frames())
    pictures = np.array([each.rgb(stretch.size) for each in frames], float)

    assert error(pictures, SMOOTH) < 3
    assert np.abs((pictures - SMOOTH).mean((0, 1, 2))).max() < 0.5
    assert [each.time for each in frames] == pytest.approx([0, 0.04, 0.08, 0.12])
    assert not stretch.warnings


@pytest.mark.parametrize("matrix", [1, 5, BT2020], ids=["bt709", "bt601", "bt2020"])
@pytest.mark.parametrize("color_range", [1, 2], ids=["limited", "full"])
@pytest.mark.parametrize("layout", ["yuv420p", "yuv420p10le"])
def test_colours_follow_the_file_s_tags(tmp_path, matrix, color_range, layout):
    colors = np.uint8([(220, 40, 15), (30, 200, 90), (0, 0, 0), (255, 255, 255)])
    path = encode(tmp_path / "a.mp4", [chart(colors)] * 2, colorspace=matrix, color_range=color_range, pix_fmt=layout)
    assert np.abs(patches(path) - colors).max() <= 2


@pytest.mark.parametrize("primaries", [BT2020, P3])
def test_wide_primaries_become_srgb_s(tmp_path, primaries):
    colors = [(220, 60, 45), (60, 200, 90), (12, 12, 12), (255, 255, 255)]
    image = chart(signal_of(light_of(colors) @ FROM_SRGB[primaries].T).clip(0, 1))
    path = encode(tmp_path / "a.mp4", [image] * 2, pix_fmt="yuv420p10le", color_primaries=primaries, color_trc=1)
    assert np.abs(patches(path) - colors).max() <= 2


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_hdr_keeps_the_shadows_and_midtones_of_an_ordinary_picture(tmp_path, transfer):
    colors = [(8, 8, 8), (60, 60, 60), (118, 118, 118), (140, 60, 45), (50, 130, 70), (55, 60, 145)]
    assert np.abs(patches(hdr_video(tmp_path / "a.mp4", 203 * light_of(colors), transfer)) - colors).max() <= 2


def test_hdr_highlights_share_one_curve_and_never_clip(tmp_path):
    nits = np.outer([100, 203, 400, 700, 1000, 2000, 4000, 10_000], (1, 1, 1))
    pq, hlg = patches(hdr_video(tmp_path / "pq.mp4", nits, PQ)), patches(hdr_video(tmp_path / "hlg.mp4", nits[:5], HLG))

    assert np.abs(pq[:5] - hlg).max() <= 1
    assert (np.diff(pq, axis=0) > 0).all()
    assert pq[1].min() > 200
    assert pq.max() < 255


def test_dolby_vision_8_is_read_by_its_base_layer(tmp_path):
    path = hdr_video(tmp_path / "a.mp4", [(30, 20, 10), (600, 600, 600)], HLG)
    plain, parents = patches(path), (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"hev1")
    add_box(path, parents, b"dvvC", bytes([1, 0, 8 << 1, 0b101, 4 << 4]) + bytes(19))
    with av.open(path) as container:
        assert container.streams.video[0].codec_context.coded_side_data["dovi_conf"][2] == 8
    assert np.array_equal(patches(path), plain)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_frames_come_out_upright(tmp_path, turns, mirrored):
    stored = np.rot90(crop(0)[:, :: -1 if mirrored else 1], -turns)
    source = source_of(encode(tmp_path / "turned.mp4", [stored] * 2, display=(90 * turns, mirrored)))
    frame = next(source.frames())

    assert source.size == (256, 144)
    assert error(frame.rgb(source.size), crop(0)) < 8
    assert error(frame.grey((128, 72)), cv2.cvtColor(crop(0)[::2, ::2], cv2.COLOR_RGB2GRAY)) < 10


def test_times_are_the_file_s_own_and_start_at_zero(tmp_path):
    stretch = stretch_of(encode(tmp_path / "uneven.mkv", [crop(0)] * 5, milliseconds=[5500, 5533, 5566, 6800, 6810]))
    assert [frame.time for frame in stretch.frames()] == pytest.approx([0, 0.033, 0.066, 1.3, 1.31])
    assert not stretch.warnings


@pytest.mark.parametrize("order", ["tff", "bff"])
def test_interlaced_frames_show_their_first_field_s_moment(tmp_path, order):
    moments, later = pan(12), np.arange(144)[:, None, None] % 2 == (order == "tff")
    woven = [np.where(later, second, first) for first, second in zip(moments[::2], moments[1::2], strict=True)]
    with av.open(tmp_path / "a.mts", "w") as container:
        stream = add_track(container, woven, field_order=2 if order == "tff" else 3)
        stream.codec_context.flags |= Flags.interlaced_dct
        graph = av.filter.Graph()
        source = graph.add_buffer(width=256, height=144, format="rgb24", time_base=Fraction(1, 25))
        graph.link_nodes(source, graph.add("setfield", order), graph.add("buffersink"))
        for index, image in enumerate(woven):
            graph.vpush(av.VideoFrame.from_ndarray(image, "rgb24"))
            frame = graph.vpull().reformat(format="yuv420p", dst_colorspace=1, dst_color_range=1)
            frame.pts, frame.time_base = index, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    frames = list(source_of(tmp_path / "a.mts").frames())

    def grey(images):
        return np.array([each @ (0.2126, 0.7152, 0.0722) for each in images])

    assert error(grey(each.rgb((256, 144)) for each in frames), grey(moments[::2])) < 2.5
    assert error(grey(woven), grey(moments[::2])) > 10
    assert [each.time for each in frames] == pytest.approx(np.arange(6) / 25)


@pytest.mark.parametrize("turns", [0, 1])
def test_pixels_become_square_and_masks_may_keep_the_stored_shape(tmp_path, turns):
    upright = [cv2.GaussianBlur(each, (0, 0), 2) for each in pan(12)]
    stored = [np.rot90(each, -turns) for each in upright]
    squeezed = [cv2.resize(each, None, fx=0.5, fy=1, interpolation=cv2.INTER_AREA) for each in stored]
    track = {"sample_aspect_ratio": Fraction(2), "pix_fmt": "yuv444p"}
    path = encode(tmp_path / "a.mp4", squeezed, display=(90 * turns,), **track)
    mask = np.full_like(np.ascontiguousarray(np.rot90(squeezed[0], turns)), 255)
    mask[:, : mask.shape[1] // 4] = 0
    (tmp_path / "masks").mkdir()
    write_image(tmp_path / "masks" / "all.png", mask)
    folder, _ = frames_stage(path, masks=str(tmp_path / "masks"))

    assert error(pictures_of(path), upright) < 3
    assert list(read_mask(folder, 0, (256, 144))[70, [62, 66]]) == [0, 255]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_longer_sound_and_a_larger_still_are_passed_over(tmp_path, name):
    still = [cv2.resize(crop(300), (512, 288))]
    with with_sound(tmp_path / name, seconds=3) as container:
        tracks = [(add_track(container, images), images) for images in (still, SMOOTH * 2)]
        for stream, images in tracks:
            fill_track(container, stream, images)
    stretch = stretch_of(tmp_path / name)

    assert error([each.rgb(stretch.size) for each in stretch.frames()], SMOOTH * 2) < 3
    assert not stretch.warnings


@pytest.mark.parametrize("claimed", [3, 2**30])
def test_a_wrong_count_in_the_header_changes_nothing(tmp_path, claimed):
    path = encode(tmp_path / "a.avi", pan(12), time_base=Fraction(1, 25), options={"bf": "0"})
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"strh") + 40, claimed)
    path.write_bytes(data)
    stretch = stretch_of(path)

    assert error([each.rgb(stretch.size) for each in stretch.frames()], pan(12)) < 8
    assert not stretch.warnings


def test_a_name_is_never_a_pattern_or_a_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = encode(tmp_path / "-take %02d.mp4", SMOOTH)
    assert len(pictures_of(path.relative_to(tmp_path))) == 4
