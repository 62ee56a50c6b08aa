"""Footage that cannot work gets its cause and its cure, and footage that is damaged keeps what is good."""

import shutil
import socket
import struct

import av
import numpy as np
import pytest

from demo.tracer import trace_rays
from filming import add_box, crop, encode, error, frames_stage, pan, source_of, stretch_of, with_sound
from longtake.formats.cameras import CameraTrack
from longtake.job.errors import InputError
from longtake.video import limits
from longtake.video.images import read_image, write_image

SAMPLE_ENTRY = b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"


def refusal(path, read=stretch_of):
    with pytest.raises(InputError) as raised:
        read(path)
    cause, cure = str(raised.value).split("; ")
    assert path.name in cause
    assert cure.endswith(".")
    return cause


def cut(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    return path


def overwrite(path, first, last):
    """From the middle of one packet to the middle of another."""
    with av.open(path) as container:
        middles = [each.pos + each.size // 2 for each in container.demux(video=0) if each.size]
    data = bytearray(path.read_bytes())
    data[middles[first] : middles[last]] = bytes(middles[last] - middles[first])
    path.write_bytes(data)
    return path


def box(name, content):
    return struct.pack(">I4s", 8 + len(content), name) + content


def test_a_recording_without_its_index_is_said_to_be_cut_short(tmp_path):
    assert "cut short" in refusal(cut(encode(tmp_path / "a.mp4", pan(12)), 0.6))


def test_sound_is_no_video_even_with_a_cover(tmp_path):
    with with_sound(tmp_path / "song.mp4", seconds=1) as container:
        cover = container.add_stream("png", width=64, height=64, pix_fmt="rgb24")
        cover.disposition = av.stream.Disposition.attached_pic
        container.mux([*cover.encode(av.VideoFrame.solid(64, 64, format="rgb24")), *cover.encode()])
    assert "no video track" in refusal(tmp_path / "song.mp4")


def test_one_frame_is_no_video(tmp_path):
    assert "single picture" in refusal(encode(tmp_path / "a.mp4", pan(1)))


def test_codecs_that_cannot_be_shown_are_named(tmp_path):
    unknown = encode(tmp_path / "raw.mov", pan(2), codec="prores", pix_fmt="yuv422p10le")
    unknown.write_bytes(unknown.read_bytes().replace(b"apcn", b"brxq"))
    profile_5 = add_box(encode(tmp_path / "a.mp4", pan(2)), SAMPLE_ENTRY, b"dvcC", bytes([1, 0, 5 << 1, 5]) + bytes(20))
    assert "codec" in refusal(unknown)
    assert "codec" in refusal(profile_5)


def test_a_covered_lens_is_named(tmp_path):
    grain = np.random.default_rng(0).integers(0, 12, (12, 72, 128, 3), np.uint8)
    assert "black throughout" in refusal(encode(tmp_path / "a.mp4", grain), frames_stage)


def test_360_degrees_are_known_by_their_tag_or_their_suffix(tmp_path):
    projection = box(b"proj", box(b"prhd", bytes(16)) + box(b"equi", bytes(20)))
    tagged = add_box(encode(tmp_path / "a.mp4", pan(2)), SAMPLE_ENTRY, b"sv3d", box(b"svhd", bytes(5)) + projection)
    assert "360-degree" in refusal(tagged)
    assert "360-degree" in refusal(encode(tmp_path / "b.mp4", pan(2)).rename(tmp_path / "b.insv"))


def test_360_degrees_are_known_by_their_picture_and_a_wide_one_is_not(tmp_path, walk):
    around, down = np.meshgrid(np.linspace(0, 2 * np.pi, 256, endpoint=False), (np.arange(128) + 0.5) * np.pi / 128)
    rays = np.dstack([np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)]).reshape(-1, 3)
    sphere = trace_rays(walk.world, tuple(walk.world_from_camera[0, :3, 3]), rays)[:, :3].clip(0, 1)
    wide = walk.image(0)[10:170]
    barred = np.pad(wide[20:-20, 40:-40], ((20, 20), (40, 40), (0, 0)))

    assert "360-degree" in refusal(encode(tmp_path / "sphere.mp4", [sphere.reshape(128, 256, 3)] * 2))
    for image in (wide, barred):
        assert source_of(encode(tmp_path / "wide.mp4", [image] * 2)).size == (320, 160)


def test_pictures_past_the_limit_are_refused_from_their_headers(tmp_path):
    video = tmp_path / "huge.y4m"
    video.write_bytes(b"YUV4MPEG2 W12000 H9000 F25:1\nFRAME\n")
    assert "12000x9000, and the limit is 67 megapixels" in refusal(video)

    write_image(tmp_path / "a.bmp", crop(0))
    data = bytearray((tmp_path / "a.bmp").read_bytes())
    struct.pack_into("<ii", data, 18, 30_000, 20_000)
    (tmp_path / "a.bmp").write_bytes(data)
    assert "30000x20000, and the limit is 268 megapixels" in refusal(tmp_path)


def test_a_video_past_the_limit_is_refused_but_a_part_of_it_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_FRAMES", 8)
    counted, uncounted = encode(tmp_path / "a.mp4", pan(12)), encode(tmp_path / "a.h264", pan(12))

    assert "over 8 frames" in refusal(counted)
    assert "over 8 frames" in refusal(uncounted, lambda path: list(stretch_of(path).frames()))
    assert len(list(stretch_of(counted, start=4).frames())) == 8


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"),
        ("a.mp4", "ffconcat version 1.0\nfile {}\n"),
    ],
    ids=["hls", "concat"],
)
def test_a_playlist_opens_no_address_and_no_other_file(tmp_path, name, text):
    playlist, other = tmp_path / name, encode(tmp_path / "other.ts", pan(4))
    playlist.write_text(text.format(other.name))
    with av.open(playlist) as container:
        assert len(list(container.decode(video=0))) == 4  # left to itself, FFmpeg follows it
    assert "not a video" in refusal(playlist)

    with socket.create_server(("127.0.0.1", 0)) as server:
        playlist.write_text(text.format(f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"))
        assert "not a video" in refusal(playlist)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_numbered_name_opens_no_other_file(tmp_path):
    for name in ("1.png", "2.png", "3.png", "%d.png"):
        write_image(tmp_path / name, crop(0))
    with pytest.raises(InputError):
        source_of(tmp_path / "%d.png")


@pytest.mark.parametrize(("name", "muxing"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", None)])
def test_a_video_cut_short_keeps_its_good_part_and_says_so(tmp_path, name, muxing):
    stretch = stretch_of(cut(encode(tmp_path / name, pan(60), muxing=muxing, options={"bf": "0"}), 0.6))
    pictures = [frame.rgb(stretch.size) for frame in stretch.frames()]

    assert 25 < len(pictures) < 45
    assert max(map(error, pictures, pan(60))) < 8
    assert stretch.warnings == [
        f"The video is damaged after {(len(pictures) - 1) / 25:.1f} s; the part before that is used."
    ]


@pytest.mark.parametrize(
    ("name", "track"),
    [
        ("a.mp4", {}),
        ("a.mkv", {}),
        ("a.mts", {}),
        ("a.mov", {"codec": "hevc"}),
        ("a.mp4", {"codec": "av1"}),
        ("a.webm", {"codec": "vp9"}),
        ("a.mov", {"codec": "prores", "pix_fmt": "yuv422p10le"}),
    ],
)
def test_frames_after_damage_keep_their_numbers(tmp_path, name, track):
    stretch = stretch_of(overwrite(encode(tmp_path / name, pan(50), **track), 21, 26))
    frames = list(stretch.frames())
    good = [each for each in frames if not each.is_damaged]

    assert [each.time for each in frames] == pytest.approx(np.arange(50) / 25)
    assert 30 <= len(good) < 47
    assert max(error(each.rgb(stretch.size), crop(4 * each.index)) for each in good) < 8
    assert not any(each.rgb(stretch.size).any() for each in frames if each.is_damaged)
    (warning,) = stretch.warnings
    assert warning.startswith("The video is damaged (0.")


def test_frames_that_damage_has_reordered_are_not_counted_twice(tmp_path):
    whole = encode(tmp_path / "a.mp4", pan(50), options={"bf": "3", "b_strategy": "0"})
    for first in range(11, 19):
        path = overwrite(shutil.copy(whole, tmp_path / f"{first}.mp4"), first, first + 2)
        assert [each.time for each in stretch_of(path).frames()] == pytest.approx(np.arange(50) / 25)


def test_a_fade_and_damage_leave_the_rest_of_the_walk_in_place(longtake, walk, tmp_path):
    images = [np.uint8(walk.image(frame) * np.clip((frame - 2) / 3, 0, 1)) for frame in range(walk.frames)]
    video, job = encode(tmp_path / "a.mp4", images, options={"sc_threshold": "0"}), tmp_path / "job"
    overwrite(video, 24, 27)
    outcome = longtake("reconstruct", video, "-o", job, "--preset=draft", "--until=refine")
    longtake("export", job, "-o", tmp_path / "plates", "--as=plates", "--format=jpg")
    track = CameraTrack.read(job)

    assert "damaged (" in outcome.of("notice")[0]["message"]
    assert track.solved[6:20].all()
    assert track.solved[30:].all()
    assert not track.solved[[0, 1, 2, 26, 27, 28]].any()
    assert not track.shot.any()
    plate = read_image(tmp_path / "plates" / "plate.000041.jpg")
    assert np.argmin([error(plate, each) for each in images]) == 40
