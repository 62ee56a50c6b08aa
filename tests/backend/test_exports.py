"""Exports of results that are built from the walk's truth, and moved as an artist might move them."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import astuple, replace
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pycolmap
import pytest
import torch
from pxr import Usd, UsdGeom, UsdVol
from scipy.spatial.transform import Rotation

from demo.hazards import Stabilised
from demo.surfaces import in_true_world, landing_heights
from demo.walk import Walk
from longtake.exports import refit
from longtake.exports.command import export
from longtake.exports.destination import shot_files, whole_folder
from longtake.exports.proxy.depth import DepthMap
from longtake.exports.proxy.surface import fused_mesh
from longtake.formats import spz
from longtake.formats.cameras import CameraTrack, Lens, Pinhole
from longtake.formats.harmonics import CONSTANT_HARMONIC
from longtake.formats.mesh import Mesh
from longtake.formats.points import Points
from longtake.formats.splats import Splats
from longtake.formats.transform import transformed
from longtake.geometry.lenses import camera_of
from longtake.geometry.similarity import Similarity
from longtake.geometry.undistort import shared_pinhole
from longtake.job.errors import InputError
from longtake.job.events import Notice, Progress
from longtake.job.folder import Job, points_file, splats_files
from longtake.job.recipe import REFIT, Growth
from longtake.splats.memory import Allowance
from longtake.splats.render import render_frames
from longtake.splats.warping import slopes_of
from longtake.video.images import read_image, write_image

NO_POINTS = np.zeros((0, 3))
MOVE = Similarity(40.0, Rotation.from_rotvec([1.1, -0.5, 2.0]).as_matrix(), np.array([900.0, -300, 50]))


def true_track(walk, start=0, stop=None):
    """Moved. Every fourth frame is a keyframe."""
    frames, p = np.arange(walk.frames)[start:stop], walk.pinhole
    lens = Lens("SIMPLE_RADIAL", p.width, p.height, [p.fx, p.cx, p.cy, walk.distortion])
    pinhole, poses = shared_pinhole([lens]), MOVE.poses(walk.world_from_camera[frames])
    crop = pinhole.fx / p.fx
    intrinsics = np.array([astuple(walk.pinhole_at(frame))[2:] for frame in frames]) * (crop, crop, 1, 1)
    flags = 0 * frames, frames >= 0, frames % 4 == 0
    return CameraTrack(
        pinhole, [lens], 30.0, frames / 30, *flags, intrinsics, np.zeros((len(frames), 3)), poses, poses, start
    )


def true_splats(walk, each=1500):
    """Beads on the true surfaces, moved."""
    generator, rows = np.random.default_rng(0), []
    for frame in range(0, walk.frames, 4):
        colors, depth, rays = walk.look(frame, generator.random((each, 2)) * (walk.width, walk.height))
        positions = walk.world_from_camera[frame, :3, 3] + rays * depth[:, None]
        rows.append(np.column_stack([positions, colors, depth])[np.isfinite(depth)])
    positions, colors, depth = np.hsplit(np.concatenate(rows), [3, 6])
    harmonics, count = np.zeros((len(depth), 16, 3)), len(depth)
    harmonics[:, 0] = (colors - 0.5) / CONSTANT_HARMONIC
    sizes, turns = np.log(0.008 * depth * MOVE.scale).repeat(3, 1), generator.normal(size=(count, 4))
    return Splats(MOVE.points(positions), sizes, turns, np.full(count, 2.0), harmonics)


def edited_result(folder, track, shots=((),), points=NO_POINTS, size=(160, 90), blend="linear"):
    """As the add-on leaves it. `shots` has the splats of each one's blocks."""
    folder.mkdir()
    track.write(folder)
    files = []
    for shot, blocks in enumerate(shots):
        Points(points, np.full(points.shape, 99), np.ones(len(points))).write(folder / points_file(shot))
        for name, splats in zip(splats_files(shot, len(blocks), blend), blocks, strict=False):
            splats.write(folder / name)
            files.append(name)
    facts = {"shots": len(shots), "splat_files": files, "training_size": size, "blend": blend}
    (folder / "report.json").write_text(json.dumps({"format_version": 1, "input": "clip.mp4", **facts}))
    return folder


def exported(folder, path, kind="splats", footage=None, blend="linear", extension=None):
    """In this process, which spares it loading the libraries. Returns the notices."""
    events = []
    export(Job(folder), path, kind, footage, blend, extension, "auto", events.append)
    fractions = [each.fraction for each in events if isinstance(each, Progress)]
    assert (fractions[0], fractions[-1], fractions) == (0, 1, sorted(fractions))
    return [each.message for each in events if isinstance(each, Notice)]


def read_map(path):
    with av.open(path) as container:
        return next(container.decode()).to_ndarray(format="gbrpf32le")


def mapped(image, st_map):
    """As a compositor applies it."""
    height, width = image.shape[:2]
    x, y = st_map[..., 0] * width - 0.5, (1 - st_map[..., 1]) * height - 0.5
    return cv2.remap(image, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def ideal_picture(walk, frame, pinhole):
    """What a camera without distortion would have seen."""

    class Ideal(Walk):
        def pinhole_at(self, frame):
            return pinhole

    return Ideal(walk.width, walk.height, walk.frames, walk.degrees, 0.0).image(frame)


def misfit(first, second):
    """The pixels within which nine tenths of two pictures line up."""
    greys = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (first, second))
    return np.quantile(
        np.linalg.norm(cv2.calcOpticalFlowFarneback(*greys, None, 0.5, 2, 31, 3, 7, 1.5, 0), axis=2), 0.9
    )


@pytest.fixture(scope="module")
def splats(walk):
    return true_splats(walk)


def test_blocks_are_joined_and_empty_ones_skipped(walk, splats, tmp_path):
    track = replace(true_track(walk), shot=np.arange(walk.frames) // 16)
    plain, nothing = replace(splats[:5], harmonics=splats.harmonics[:5, :1]), splats[:0]
    shots = [nothing, plain, splats[5:9]], [nothing], [splats[:3]]

    notices = exported(edited_result(tmp_path / "edited", track, shots), tmp_path / "out" / "a.PLY")

    assert notices == ["Shot 2 has no splats, so it gets no file."]
    assert sorted(each.name for each in (tmp_path / "out").iterdir()) == ["a.PLY", "a.shot3.PLY"]
    for got, wanted in zip(astuple(Splats.read(tmp_path / "out" / "a.PLY")), astuple(splats[:9]), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-6)


@pytest.mark.parametrize("suffix", [".usd", ".usda", ".usdc", ".usdz"])
def test_usd_holds_a_particle_field(walk, splats, tmp_path, suffix):
    few, path = splats[:50], tmp_path / "café" / f"散歩{suffix}"
    exported(edited_result(tmp_path / "edited", true_track(walk), [[few]]), path)

    stage = Usd.Stage.Open(str(path))
    field = UsdVol.ParticleField3DGaussianSplat(stage.GetDefaultPrim())
    assert (UsdGeom.GetStageUpAxis(stage), list(path.parent.iterdir())) == ("Z", [path])
    np.testing.assert_allclose(field.GetPositionsAttr().Get(), few.means, rtol=1e-6)
    assert field.GetOrientationsAttr().Get()[0].real == pytest.approx(
        few.quaternions[0, 0] / np.linalg.norm(few.quaternions[0])
    )
    assert len(field.GetRadianceSphericalHarmonicsCoefficientsAttr().Get()) == 50 * 16


@pytest.mark.parametrize(("scale", "misshapen"), [(1e-6, 50), (0.01, 0), (10, 0), (1e4, 50)])
def test_spz_counts_what_it_cannot_hold(splats, tmp_path, scale, misshapen):
    assert spz.write(tmp_path / "a.spz", [transformed(splats[:50], np.diag([scale] * 3 + [1]))]) == misshapen


@pytest.mark.parametrize("room", [10**6, 4000], ids=["together", "block by block"])
def test_a_refit_looks_the_same_in_the_other_blend_space(walk, tmp_path, monkeypatch, room):
    def picture(name, blocks, blend):
        folder = edited_result(tmp_path / name, track, [blocks], size=(64, 36), blend=blend)
        render_frames(Job(folder), folder, [22], "auto", lambda event: None)
        return read_image(folder / "000022.png")

    small = replace(walk, width=64, height=36)
    track, beads = true_track(small), true_splats(small, 400)
    beads = replace(beads, log_scales=beads.log_scales + 0.5)
    is_near = np.linalg.norm(beads.means - MOVE.translation, axis=1) < 4 * MOVE.scale
    blocks = [beads[is_near], beads[:0], beads[~is_near]]
    original, misread = picture("original", blocks, "linear"), picture("misread", blocks, "srgb")

    with monkeypatch.context() as patch:
        patch.setattr(Allowance, "gaussians", lambda self: room)
        patch.setattr(refit, "REFIT", replace(REFIT, steps=Growth.fixed(100)))
        exported(tmp_path / "original", tmp_path / "web.ply", blend="srgb")

    web = Splats.read(tmp_path / "web.ply")
    assert len(web) == len(beads)
    assert cv2.PSNR(picture("refitted", [web], "srgb"), original) > cv2.PSNR(misread, original) + 4


def test_a_refit_keeps_highlights_that_only_dark_frames_hold(walk, tmp_path, monkeypatch):
    small = replace(walk, width=64, height=36)
    track, beads = replace(true_track(small), exposure=np.full((walk.frames, 3), -2.0)), true_splats(small, 400)
    beads.harmonics[:, 0] = (1.5 - 0.5) / CONSTANT_HARMONIC
    folder = edited_result(
        tmp_path / "edited", track, [[replace(beads, log_scales=beads.log_scales + 1)]], size=(64, 36)
    )
    monkeypatch.setattr(refit, "REFIT", replace(REFIT, steps=Growth.fixed(100)))

    exported(folder, tmp_path / "web.ply", blend="srgb")

    colors = 0.5 + CONSTANT_HARMONIC * Splats.read(tmp_path / "web.ply").harmonics[:, 0]
    assert np.median(colors) > 1.49


def test_render_counts_the_source_s_frames(walk, splats, tmp_path):
    job = Job(edited_result(tmp_path / "edited", true_track(walk, 10, 13), [[splats]]))
    render_frames(job, tmp_path / "out", None, "auto", lambda event: None)

    assert sorted(each.name for each in (tmp_path / "out").iterdir()) == ["000010.png", "000011.png", "000012.png"]
    with pytest.raises(InputError, match="no frame 0: the camera has frames 10 to 12"):
        render_frames(job, tmp_path / "out", [0], "auto", lambda event: None)


def test_things_stand_on_the_mesh_of_a_cropped_and_moved_result(walk, splats, tmp_path):
    track, is_kept = true_track(walk), np.linalg.norm(splats.means - MOVE.translation, axis=1) < 6 * MOVE.scale
    folder = edited_result(tmp_path / "edited", track, [[splats[is_kept], splats[:0]]])

    exported(folder, tmp_path / "mesh.ply", "mesh")

    mesh = in_true_world(Mesh.read(tmp_path / "mesh.ply"), track.world_from_camera, walk.world_from_camera)
    heights = landing_heights(mesh, walk)
    assert np.isfinite(heights).mean() > 0.75  # the rest is cropped
    assert np.nanmedian(np.abs(heights)) < 0.08  # the beads' radius
    assert np.linalg.norm(mesh.vertices, axis=1).max() < 7


def corridor(views):
    """Exact depth maps from a walk along Y, a unit above the floor and below the ceiling."""
    pinhole = Pinhole(64, 48, 40, 40, 32, 24)
    slopes = slopes_of(pinhole, torch.zeros(0))[..., 1].abs()
    poses = [np.array([[1, 0, 0, 0], [0, 0, 1, y], [0, -1, 0, 1], [0, 0, 0, 1.0]]) for y in range(views)]
    planes = torch.stack([1 / slopes, slopes, slopes * (slopes > 0.1)])
    return [DepthMap(pinhole, pose, planes) for pose in poses]


def test_a_long_walk_s_mesh_keeps_its_budget_and_its_floor_but_no_sky():
    mesh = fused_mesh(corridor(60), np.array([[0, 5, 0.0]]), lambda done: None, most=20_000)

    first, second, third = mesh.vertices[mesh.triangles].swapaxes(0, 1)
    normals = np.cross(second - first, third - first)
    assert 2_000 < len(mesh) <= 20_000
    assert np.quantile(np.abs(mesh.vertices[:, 2]), 0.9) < 0.05
    assert (normals[:, 2] > 0).mean() > 0.95
    assert normals[:, 2].sum() / 2 > 60 * 6  # the area of a strip along the path
    assert np.ptp(mesh.vertices[:, 1]) > 60


def test_plates_are_what_the_pinhole_sees_and_the_maps_go_both_ways(longtake, walk, video, tmp_path):
    track, out = true_track(walk, 10, 14), tmp_path / "plates"
    outcome = longtake(
        "export", edited_result(tmp_path / "edited", track), "--as=plates", f"--footage={video}", "-o", out
    )

    assert (outcome.exit_code, outcome.events[-1]["fraction"]) == (0, 1)
    assert sorted(each.name for each in out.glob("*.png")) == [f"plate.0000{number}.png" for number in range(11, 15)]
    plate, footage = read_image(out / "plate.000013.png"), walk.image(12)
    assert misfit(plate, ideal_picture(walk, 12, track.pinhole)) < 0.25 < 0.5 < misfit(plate, footage)
    undistorted = mapped(footage, read_map(out / "undistort.exr"))
    assert misfit(undistorted, plate) < 0.25
    assert cv2.PSNR(mapped(undistorted, read_map(out / "redistort.exr"))[9:-9, 9:-9], footage[9:-9, 9:-9]) > 36


def test_a_lens_that_changes_gets_maps_for_every_frame(tmp_path):
    walk = Stabilised(160, 90, frames=4, degrees=5, distortion=-0.08)
    track, out = true_track(walk), tmp_path / "plates"
    exported(edited_result(tmp_path / "edited", track), out, "plates", walk.write_video(tmp_path / "clip.mp4"))

    for frame in range(walk.frames):
        pinhole, st_map = track.pinhole_at(frame), read_map(out / f"undistort.{frame + 1:06d}.exr")
        assert misfit(read_image(out / f"plate.{frame + 1:06d}.png"), ideal_picture(walk, frame, pinhole)) < 0.25
        rays = walk.slopes(frame, (st_map[..., :2] * (1, -1) + (0, 1)) * (walk.width, walk.height))
        pixels = rays * pinhole.fx + (pinhole.cx, pinhole.cy)
        np.testing.assert_allclose(pixels, np.indices((walk.width, walk.height)).T + 0.5, atol=0.02)


def test_a_data_set_s_several_cameras_become_one(tmp_path):
    walks = [Walk(160, 90, frames=4, degrees=5, distortion=each) for each in (-0.15, 0.1)]
    tracks, folder = [true_track(each) for each in walks], tmp_path / "set"
    lenses, model = [each.lenses[0] for each in tracks], pycolmap.Reconstruction()
    for each in ("images", "sparse"):
        (folder / each).mkdir(parents=True)
    for camera_id, lens in enumerate(lenses, 1):
        model.add_camera_with_trivial_rig(camera_of(lens, camera_id))
    for frame in range(4):
        write_image(folder / "images" / f"{frame}.png", walks[frame % 2].image(frame))
        image = pycolmap.Image(name=f"{frame}.png", camera_id=frame % 2 + 1, image_id=9 - frame)
        model.add_image_with_trivial_frame(image, pycolmap.Rigid3d())
    model.write(folder / "sparse")
    pinhole = shared_pinhole(lenses)
    track = replace(tracks[0], lenses=lenses, pinhole=pinhole, intrinsics=np.tile(astuple(pinhole)[2:], (4, 1)))

    exported(edited_result(tmp_path / "edited", track), tmp_path / "plates", "plates", folder, extension="jpg")

    for frame in range(4):
        plate = read_image(tmp_path / "plates" / f"plate.{frame + 1:06d}.jpg")
        assert misfit(plate, ideal_picture(walks[0], frame, pinhole)) < 0.25


def test_plates_are_frame_exact_at_a_variable_rate(tmp_path):
    milliseconds, clip = np.cumsum([0, 33, 33, 200, 17, 17, 90, 33, 33, 400, 33, 33]), tmp_path / "clip.mp4"
    with av.open(clip, "w") as container:
        stream = container.add_stream("libx264", 30, width=64, height=36, time_base=Fraction(1, 1000))
        stream.codec_context.time_base = stream.time_base
        for index, time in enumerate(milliseconds):
            frame = av.VideoFrame.from_ndarray(np.full((36, 64, 3), 20 * index, np.uint8), format="rgb24")
            frame.pts, frame.time_base = int(time), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    steady = true_track(Walk(64, 36, frames=12), 3, 11)
    folder = edited_result(tmp_path / "edited", replace(steady, times=milliseconds[3:11] / 1000))

    exported(folder, tmp_path / "plates", "plates", clip, extension="jpg")

    shown = {int(each.stem[6:]): round(read_image(each).mean() / 20) for each in tmp_path.glob("plates/*.jpg")}
    assert shown == {index + 1: index for index in range(3, 11)}
    with pytest.raises(InputError, match="not the footage that was solved: its frame 4 comes at another time"):
        exported(edited_result(tmp_path / "other", steady), tmp_path / "plates", "plates", clip)
    assert len(list(tmp_path.glob("plates/*.jpg"))) == 8


def test_a_data_set_is_read_by_pycolmap_and_by_reconstruct(longtake, walk, video, splats, tmp_path):
    track, out = true_track(walk, 6), tmp_path / "set"
    exported(edited_result(tmp_path / "edited", track, points=splats.means[::20]), out, "colmap", video)

    model = pycolmap.Reconstruction(out / "sparse" / "0")
    image = model.find_image_with_name("000020.jpg")
    assert (model.num_images(), model.num_points3D()) == (10, len(splats.means[::20]))
    np.testing.assert_allclose(image.cam_from_world().inverse().matrix(), track.world_from_camera[14, :3], atol=1e-5)
    ideal = ideal_picture(walk, 20, Pinhole(walk.width, walk.height, *image.camera.params))
    assert misfit(read_image(out / "images" / image.name), ideal) < 0.25

    assert longtake("reconstruct", out, "-o", tmp_path / "job", "--preset=draft", "--until=refine").exit_code == 0
    assert Job(tmp_path / "job").report()["keyframes_solved"] == 10
    exported(tmp_path / "job", tmp_path / "job" / "plates", "plates")  # from the input that it recorded
    assert misfit(read_image(tmp_path / "job" / "plates" / "plate.000004.png"), ideal) < 0.25


@pytest.mark.parametrize(
    ("name", "kind", "footage", "message"),
    [
        ("a.obj", "splats", None, "must end in .ply or .spz"),
        ("a.usd", "mesh", None, "must end in .ply"),
        ("edited/splats.linear.ply", "splats", None, "keeps for itself"),
        ("edited/points.ply", "mesh", None, "keeps for itself"),
        ("edited/train/plates", "plates", "video", "keeps for itself"),
        ("mine/notes.txt/a.ply", "splats", None, "is a file"),
        ("mine/notes.txt", "colmap", "video", "is a file"),
        ("mine", "plates", "video", "holds other files, such as 'notes.txt'"),
        ("new", "plates", None, "does not record its footage"),
        ("new", "plates", "gone.mp4", "The footage is not at"),
        ("new", "colmap", "small", "it is 8x8, not 320x180"),
        ("new", "plates", "short", "it has 1 frames, and the camera has 48"),
        ("short", "plates", "short", "holds the footage"),
        ("a.ply", "mesh", None, "no solid surface"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(walk, video, splats, tmp_path, name, kind, footage, message):
    folder = edited_result(tmp_path / "edited", true_track(walk), [[splats[:1]]], size=(32, 18))
    for each, shape in (("mine", None), ("small", (8, 8, 3)), ("short", (180, 320, 3))):
        (tmp_path / each).mkdir()
        if shape:
            write_image(tmp_path / each / "0.png", np.zeros(shape, np.uint8))
    (tmp_path / "mine" / "notes.txt").write_text("mine")
    before = {each: each.read_bytes() for each in tmp_path.rglob("*") if each.is_file()}

    with pytest.raises(InputError, match=message):
        exported(folder, tmp_path / name, kind, video if footage == "video" else footage and tmp_path / footage)
    assert {each: each.read_bytes() for each in tmp_path.rglob("*") if each.is_file()} == before


@pytest.mark.parametrize("change", [{"model": "LENSBABY"}, {"params": [1.0]}, {"params": [0, 1, 1, 0]}, {"width": -1}])
def test_a_lens_that_cannot_be_is_named(walk, video, tmp_path, change):
    track = true_track(walk)
    folder = edited_result(tmp_path / "edited", replace(track, lenses=[replace(track.lenses[0], **change)]))
    with pytest.raises(InputError, match=r"cameras\.json' is damaged"):
        exported(folder, tmp_path / "plates", "plates", video)


def test_nothing_to_export_is_bad_input(longtake, walk, splats, tmp_path):
    folder = edited_result(tmp_path / "edited", true_track(walk), [[splats[:0]]])
    outcome = longtake("export", folder, "-o", tmp_path / "a.spz")
    assert (outcome.exit_code, outcome.events[-1]["message"]) == (2, "No splats are left to export.")


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    def write(name, meanwhile=lambda: None):
        with whole_folder(out, Path("clip.mp4")) as folder:
            (folder / name).touch()
            meanwhile()

    def cancel():
        raise KeyboardInterrupt

    def names():
        return sorted(each.name for each in tmp_path.rglob("*") if "longtake" not in each.name)

    out = tmp_path / "out"
    write("first")
    (out / ".hidden").touch()
    with pytest.raises(KeyboardInterrupt):
        write("second", cancel)
    with pytest.raises(InputError, match="Another export"):
        write("second", lambda: write("third"))
    assert names() == [".hidden", "first", "out"]

    shutil.move(out, tmp_path / ".out.replaced")  # as if killed in the exchange
    write("second")
    assert names() == [".hidden", "out", "second"]
    with pytest.raises(InputError, match="holds other files"):
        write("third", (out / "mine").touch)
    assert names() == [".hidden", "mine", "out", "second"]


@pytest.mark.skipif(os.name == "nt", reason="Windows kills a process outright")
def test_a_terminated_export_leaves_nothing(walk, video, tmp_path):
    folder = edited_result(tmp_path / "edited", true_track(walk))
    flags = "--json", "--as=plates", f"--footage={video}", "-o", tmp_path / "out"
    with subprocess.Popen([sys.executable, "-m", "longtake", "export", folder, *flags], stdout=subprocess.PIPE) as run:
        next(line for line in run.stdout if b"progress" in line)
        run.terminate()
        run.stdout.read()
    assert (run.returncode, list(tmp_path.iterdir())) == (130, [folder])


def test_a_later_shot_s_file_replaces_no_stranger(tmp_path):
    (tmp_path / "a.shot2.ply").touch()
    with pytest.raises(InputError, match="in the way of shot 2"), shot_files(tmp_path / "a.ply", [0, 1]):
        pass
