from dataclasses import astuple, replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from longtake.formats import ply
from longtake.formats.points import Points
from longtake.formats.poses import quaternion_track
from longtake.formats.splats import Splats
from longtake.formats.transform import transformed
from longtake.job import events
from longtake.job.errors import InputError
from longtake.splats.gaussians import Gaussians
from longtake.splats.raster import reference
from test_rasterisers import random_scene

seeds = st.integers(0, 2**31)


def random_splats(seed, count, degree):
    generator = np.random.default_rng(seed)
    shapes = [(3,), (3,), (4,), (), ((degree + 1) ** 2, 3)]
    return Splats(*(generator.normal(size=(count, *shape)).astype(np.float32) for shape in shapes))


@given(seed=seeds, count=st.integers(1, 50), degree=st.integers(0, 3))
def test_splats_survive_a_file(tmp_path_factory, seed, count, degree):
    splats, path = random_splats(seed, count, degree), tmp_path_factory.mktemp("ply") / "splats.ply"
    splats.write(path)
    np.testing.assert_equal(astuple(Splats.read(path)), astuple(splats))


def test_splat_files_have_the_usual_layout(tmp_path):
    splats = random_splats(0, 4, 3)
    splats.write(tmp_path / "splats.ply")
    header, body = (tmp_path / "splats.ply").read_bytes().split(b"end_header\n")
    names = [line.split()[2] for line in header.decode().splitlines() if line.startswith("property float")]
    columns = dict(zip(names, np.frombuffer(body, "<f4").reshape(4, 62).T, strict=True))

    assert names[:10] == ["x", "y", "z", "nx", "ny", "nz", "f_dc_0", "f_dc_1", "f_dc_2", "f_rest_0"]
    assert names[-8:] == ["opacity", "scale_0", "scale_1", "scale_2", "rot_0", "rot_1", "rot_2", "rot_3"]
    np.testing.assert_equal(columns["f_rest_16"], splats.harmonics[:, 2, 1])  # green's second


def test_points_survive_a_file(tmp_path):
    points = Points(np.float32([[1, 2, 3], [4, 5, 6]]), np.uint8([[1, 2, 255], [9, 8, 7]]), np.float32([0.5, 1]))
    points.write(tmp_path / "points.ply")
    np.testing.assert_equal(astuple(Points.read(tmp_path / "points.ply")), astuple(points))


@given(share=st.floats(0, 0.999))
def test_a_file_cut_anywhere_is_refused(tmp_path_factory, share):
    path = tmp_path_factory.mktemp("ply") / "splats.ply"
    random_splats(0, 10, 1).write(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="cut short"):
        ply.Vertices(path)


@given(seed=seeds)
def test_quaternion_tracks_are_exact_and_never_flip(seed):
    rotations = Rotation.concatenate([Rotation.random(20, random_state=seed), Rotation.from_rotvec(np.pi * np.eye(3))])
    track = quaternion_track(rotations.as_matrix())

    assert (Rotation.from_quat(track, scalar_first=True) * rotations.inv()).magnitude().max() < 1e-7
    assert (track[1:] * track[:-1]).sum(1).min() >= -1e-12


@given(seed=seeds, scale=st.floats(0.2, 5))
def test_moving_splats_and_camera_together_changes_no_pixel(seed, scale):
    table, camera = random_scene(0, count=40, size=(20, 16))
    move = np.eye(4)
    move[:3] = np.column_stack([scale * Rotation.random(random_state=seed).as_matrix(), (1, -2, 3)])
    moved = Gaussians.from_splats(transformed(Gaussians(table).to_splats(), move), "cpu")
    pose = torch.tensor(np.diag([scale, scale, scale, 1]) @ camera.camera_from_world.numpy() @ np.linalg.inv(move))

    before = reference.rasterise(Gaussians(table), camera, True)
    following = replace(camera, camera_from_world=pose, near=scale * camera.near)
    after = reference.rasterise(Gaussians(moved.table.double()), following, True)
    assert (after.color - before.color).abs().mean() < 1e-4 < before.color.mean()


@pytest.mark.parametrize("scales", [(1, 2, 1), (-1, 1, 1)])
def test_stretching_and_mirroring_are_refused(scales):
    with pytest.raises(InputError, match="stretched or mirrored"):
        transformed(random_splats(0, 3, 1), np.diag([*scales, 1.0]))


@given(text=st.text())
def test_an_event_is_one_line_whatever_its_text(text):
    line = events.encode(events.Notice(text))
    assert len(line.splitlines()) == 1
    assert events.decode(line) == events.Notice(text)
