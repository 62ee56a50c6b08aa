"""Choosing keyframes."""

import cv2
import numpy as np

from filming import crop, encode, frames_stage, source_of
from longtake.video.motion import measure
from longtake.video.selection import select_keyframes


def keyframes_of(path, spacing=0.1):
    source = source_of(path)
    return [frame.index for frame in select_keyframes(measure(source.frames(), source.size), spacing)]


def test_the_sharpest_frame_of_each_stretch_is_kept(tmp_path):
    images = [crop(4 * i) if i % 5 == 0 else cv2.blur(crop(4 * i), (9, 1)) for i in range(61)]
    kept = keyframes_of(encode(tmp_path / "pan.mp4", images))
    assert kept == list(range(0, 61, 5))


def test_trails_do_not_depend_on_the_number_of_cores(tmp_path, monkeypatch):
    path, found = encode(tmp_path / "pan.mp4", [crop(6 * i) for i in range(20)]), []
    for teams in (1, 5):
        monkeypatch.setattr("longtake.video.motion._TEAMS", teams)
        source = source_of(path)
        found.append([(each.trails.tolist(), each.corners.tolist()) for each in measure(source.frames(), source.size)])
    assert found[0] == found[1]
    assert set(found[0][0][0]) & set(found[0][-1][0])


def test_keyframes_follow_motion_rather_than_time(tmp_path):
    positions = [*range(0, 200, 2), *range(200, 400, 8)]
    kept = np.array(keyframes_of(encode(tmp_path / "faster.mp4", [crop(x) for x in positions])))

    gaps = np.diff(np.array(positions)[kept])[:-1] / 256
    assert gaps.min() > 0.05
    assert gaps.max() < 0.15


def test_shaking_on_the_spot_adds_no_keyframes(tmp_path):
    images = [crop(10 + 3 * (i % 2), 2 * (i % 3)) for i in range(90)]
    assert len(keyframes_of(encode(tmp_path / "shaky.mp4", images))) <= 2


def test_slow_motion_is_not_taken_for_a_camera_at_rest(tmp_path):
    def slid(pixels):
        return cv2.warpAffine(crop(0), np.array([[1, 0, pixels], [0, 1, 0.0]]), (256, 144), borderMode=cv2.BORDER_WRAP)

    def warnings(name, speed):
        images = [slid(speed * i) for i in range(70)] + [slid(speed * 70 + 8 * i) for i in range(8)]
        return frames_stage(encode(tmp_path / name, images, milliseconds=range(0, 7800, 100)))[1]

    assert not any("locked off" in each for each in warnings("slow.mp4", 0.04))
    assert any("locked off (0.0 to 7.0 s)" in each for each in warnings("still.mp4", 0))
