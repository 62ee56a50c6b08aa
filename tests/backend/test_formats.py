import argparse
import gzip
import struct
from dataclasses import astuple, replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from longtake.formats import ply, spz
from longtake.formats.cameras import CameraTrack, Lens, Pinhole
from longtake.formats.points import Points
from longtake.formats.poses import quaternion_track
from longtake.formats.splats import Splats, write_chunks
from longtake.formats.transform import transformed
from longtake.job import arguments, events
from longtake.job.errors import InputError
from longtake.job.folder import Job
from longtake.job.settings import Settings, options
from longtake.splats.gaussians import Gaussians
from longtake.splats.raster import reference
from test_rasterisers import random_scene

seeds = st.integers(0, 2**31)


def random_splats(seed, count, degree):
    generator = np.random.default_rng(seed)
    shapes = [(3,), (3,), (4,), (), ((degree + 1) ** 2, 3)]
    return Splats(*(generator.normal(size=(count, *shape)).astype(np.float32) for shape in shapes))


def random_move(seed, scale):
    move = np.eye(4)
    move[:3] = np.column_stack([scale * Rotation.random(random_state=seed).as_matrix(), (1, -2, 3)])
    return move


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
    move = random_move(seed, scale)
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


@given(seed=seeds, first=st.floats(0.2, 5), second=st.floats(0.2, 5))
def test_two_moves_are_one(seed, first, second):
    splats, moves = random_splats(seed, 9, 3), [random_move(seed, first), random_move(seed + 1, second)]
    apart, together = transformed(transformed(splats, moves[0]), moves[1]), transformed(splats, moves[1] @ moves[0])

    signs = np.sign((apart.quaternions * together.quaternions).sum(1, keepdims=True))
    for got, wanted in zip(
        astuple(replace(apart, quaternions=signs * apart.quaternions)), astuple(together), strict=True
    ):
        np.testing.assert_allclose(got, wanted, atol=1e-4)


@given(seed=seeds, kind=st.sampled_from(["float", "float32", "double", "float64"]), extra=st.integers(0, 2))
def test_properties_are_found_in_any_order_and_precision(tmp_path_factory, seed, kind, extra):
    splats, path = random_splats(seed, 5, 1), tmp_path_factory.mktemp("ply") / "splats.ply"
    splats.write(path)
    rows = ply.Vertices(path).rows
    names = np.random.default_rng(seed).permutation([*rows.dtype.names, *"ab"[:extra]]).tolist()
    kinds = {
        name: ("uint8", "u1") if name in "ab" else (kind, "<f8" if kind in ("double", "float64") else "<f4")
        for name in names
    }
    other = np.zeros(5, [(name, code) for name, (_, code) in kinds.items()])
    other[list(rows.dtype.names)] = rows
    lines = ["ply", "format binary_little_endian 1.0", "comment café", "element vertex 5"]
    lines += [f"property {word} {name}" for name, (word, _) in kinds.items()]
    path.write_bytes("\n".join([*lines, "end_header\n"]).encode("latin-1") + other.tobytes())

    np.testing.assert_equal(astuple(Splats.read(path)), astuple(splats))


@given(seed=seeds, column=st.integers(0, 4), value=st.sampled_from([np.nan, np.inf, -np.inf, 1e30]))
def test_broken_splats_are_left_out_of_a_file(tmp_path_factory, seed, column, value):
    splats, path = random_splats(seed, 100, 1), tmp_path_factory.mktemp("ply") / "splats.ply"
    list(vars(splats).values())[column].reshape(100, -1)[seed % 99, -1] = value
    splats.quaternions[99] = 0

    assert write_chunks(path, 100, [splats[:50].without_broken(), splats[50:].without_broken()]) == 98
    np.testing.assert_equal(astuple(Splats.read(path)), astuple(splats[np.delete(np.arange(99), seed % 99)]))


@given(seed=seeds, degree=st.integers(0, 3), extent=st.floats(0.01, 1e4))
def test_spz_is_within_a_step_of_each_value(tmp_path_factory, seed, degree, extent):
    splats, path = random_splats(seed, 20, degree), tmp_path_factory.mktemp("spz") / "splats.spz"
    splats = replace(splats, means=extent * splats.means)
    spz.write(path, [splats[:7], splats[7:]])

    content = gzip.decompress(path.read_bytes())
    *header, bits, _ = struct.unpack("<4sIIBBBx", content[:16])
    places, alphas, _, sizes, turns, higher = np.split(
        np.frombuffer(content[16:], "u1"), np.cumsum([180, 20, 60, 60, 80])
    )
    x, y, z = (
        np.reshape([int.from_bytes(each, "little", signed=True) for each in places.reshape(-1, 3)], (-1, 3)).T / 2**bits
    )
    assert (header, len(higher)) == ([b"NGSP", 3, 20, degree], 60 * degree * (degree + 2))
    np.testing.assert_allclose(np.column_stack([x, -z, y]), splats.means, atol=2.0**-bits)
    np.testing.assert_allclose(alphas / 255, splats.opacities, atol=1 / 255)
    np.testing.assert_allclose(sizes.reshape(-1, 3) / 16 - 10, splats.log_scales, atol=1 / 16)
    wanted = Rotation.from_euler("x", -90, degrees=True) * Rotation.from_quat(splats.quaternions, scalar_first=True)
    for word, turn in zip(turns.view("<u4").tolist(), wanted, strict=True):
        three = [(-1) ** (word >> shift + 9 & 1) * (word >> shift & 511) / 511 / 2**0.5 for shift in (20, 10, 0)]
        xyzw = np.insert(three, word >> 30, np.sqrt(1 - np.dot(three, three)))
        assert (Rotation.from_quat(xyzw) * turn.inv()).magnitude() < 0.006


@given(seed=seeds, count=st.integers(1, 9), start=st.integers(0, 10**6))
def test_cameras_survive_a_file(tmp_path_factory, seed, count, start):
    generator, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("cameras")
    poses, flags = np.array([random_move(seed + row, 1) for row in range(count)]), generator.random((2, count)) < 0.5
    columns = (
        generator.random(count),
        np.arange(count) // 4,
        *flags,
        *(1 + generator.random((count, n)) for n in (4, 3)),
    )
    track = CameraTrack(
        Pinhole(8, 6, 7, 7, 4, 3), [Lens("PINHOLE", 8, 6, [7, 7, 4, 3])], 29.97, *columns, poses, poses[::-1], start
    )
    track.write(folder)

    for name, value in vars(CameraTrack.read(folder)).items():
        assert value == (
            pytest.approx(vars(track)[name], abs=1e-9) if isinstance(value, np.ndarray) else vars(track)[name]
        )


@pytest.mark.parametrize("name", [name for name, (_, spec) in options().items() if not spec.choices])
@given(data=st.data())
def test_any_setting_is_refused_or_survives_a_job_and_a_command(tmp_path_factory, data, name):
    kind = type(options()[name][0])
    value = data.draw(st.from_type(kind) | st.just(kind(10**30)))
    job, parser = Job(tmp_path_factory.mktemp("job")), argparse.ArgumentParser()
    arguments.add_settings(parser, options())
    try:
        settings = Settings(**{name: value})
    except InputError:
        return
    job.describe(footage := job.root / "-clip's 散歩.mp4", settings)
    assert job.request() == (footage, settings)
    assert Settings(**vars(parser.parse_args(settings.flags()))) == settings


@given(text=st.text())
def test_an_event_is_one_line_whatever_its_text(text):
    line = events.encode(events.Notice(text))
    assert len(line.splitlines()) == 1
    assert events.decode(line) == events.Notice(text)
